package topicname

import "strings"

// Matches reports whether a valid pattern, or a plain name, covers a name. The
// Router has matching of its own, which the checker holds against this.
func Matches(pattern, name string) bool {
	want, have := strings.Split(pattern, "."), strings.Split(name, ".")
	for i, segment := range want {
		if i == len(have) || segment != "*" && segment != ">" && segment != have[i] {
			return false
		}
	}
	return len(want) == len(have) || want[len(want)-1] == ">"
}

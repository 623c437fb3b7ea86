package topicname

import "strings"

// Matches reports whether name matches pattern, which must be valid. In a pattern, "*" matches one
// segment and a final ">" one or more. The Router has a separate matcher, and the checker uses this one to verify it.
func Matches(pattern, name string) bool {
	want, have := strings.Split(pattern, "."), strings.Split(name, ".")
	for i, segment := range want {
		if i == len(have) || segment != "*" && segment != ">" && segment != have[i] {
			return false
		}
	}
	return len(want) == len(have) || want[len(want)-1] == ">"
}

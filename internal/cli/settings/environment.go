package settings

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/spf13/pflag"
)

// Variable returns the name of a flag's variable.
func Variable(flag string) string {
	return Prefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// FromEnvironment sets flags from entries such as HEARSAY_RETAIN_AGE=30d. A list's
// items are separated by commas or blanks.
//
// An empty variable is an error, since a secret or an allow-list that failed to
// expand would leave the node open. So is a name that is nearly a flag's. Other
// unknown names are returned, except those that describe a Kubernetes Service.
func FromEnvironment(flags *pflag.FlagSet, environment []string) (unknown []string, err error) {
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		key, ours := strings.CutPrefix(strings.ToUpper(name), Prefix)
		if !ours {
			continue
		}
		flag := settable(flags, key)
		if flag == nil && describesService(key, value) {
			continue
		} else if flag == nil {
			if near := Nearest(flags, key); near != "" {
				return nil, fmt.Errorf("there is no variable %.80q; did you mean %s?", name, Variable(near))
			}
			unknown = append(unknown, name)
			continue
		}
		values := strings.FieldsFunc(value, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		if len(values) == 0 && !flag.Changed {
			return nil, fmt.Errorf("%s is empty; give it a value, or unset it", name)
		} else if !isList(flag) {
			values = []string{strings.TrimSpace(value)}
		}
		if err := set(flag, values); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return unknown, nil
}

var serviceKey = regexp.MustCompile(`(^|_)(SERVICE_HOST|SERVICE_PORT(_.+)?|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?)$`)

// describesService reports whether a variable is one of those that Kubernetes gives
// every pod for a Service whose name starts with hearsay.
func describesService(key, value string) bool {
	return serviceKey.MatchString(key) || (key == "PORT" || strings.HasSuffix(key, "_PORT")) && strings.Contains(value, "://")
}

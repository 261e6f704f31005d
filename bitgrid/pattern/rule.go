package pattern

import (
	"regexp"
	"strings"
	"sync"
)

// lifeRuleRegexp matches the lowercase spellings of B3/S23, with an optional "history"
// suffix. As in Golly, digits may repeat and be in any order, the two halves need a slash or
// both letters, and without any letter the survival half is first.
var lifeRuleRegexp = sync.OnceValue(func() *regexp.Regexp {
	const birth, survival = `3+`, `(2+3|3+2)[23]*`
	spellings := []string{
		`life`,
		`b` + birth + `(/s|/|s)` + survival,
		birth + `/s` + survival,
		`s` + survival + `(/b|/|b)` + birth,
		survival + `/b?` + birth,
	}
	return regexp.MustCompile(`^(` + strings.Join(spellings, "|") + `)(` + historySuffix + `)?$`)
})

const historySuffix = "history"

// parseRule returns an error on line l unless rule is Life or LifeHistory on an
// unbounded grid. It ignores case and whitespace.
func parseRule(l *line, rule string) (isHistory bool, err *Error) {
	rule = strings.TrimSpace(rule)
	name, _, bounded := strings.Cut(strings.ToLower(strings.Join(strings.Fields(rule), "")), ":")
	switch {
	case !lifeRuleRegexp().MatchString(name):
		return false, newLineError(l.number, "the rule %.60q is not supported; expected Life (B3/S23) or LifeHistory", rule)
	case bounded:
		return false, newLineError(l.number, "the rule %.60q specifies a bounded grid; expected an unbounded one", rule)
	}
	return strings.HasSuffix(name, historySuffix), nil
}

// parseRuleLine is like parseRule for the text after "#R" or "#r", where a name
// may follow the rule, as in "23/3 Conway". The name is ignored, unless it
// begins with a character that could continue the rule.
func parseRuleLine(l *line, text string) (isHistory bool, err *Error) {
	isHistory, err = parseRule(l, text)
	if fields := strings.Fields(text); err != nil && len(fields) > 1 && !strings.ContainsAny(fields[1][:1], "0123456789/:") {
		if isHistory, firstFieldErr := parseRule(l, fields[0]); firstFieldErr == nil {
			return isHistory, nil
		}
	}
	return isHistory, err
}

package pattern

import (
	"regexp"
	"strings"
	"sync"
)

// A ruleVariant is Life, or one of Golly's multi-state extensions of it. In every variant the odd
// states are active and the even states are inactive, and only boundaryState changes the rule.
type ruleVariant uint8

const (
	twoStateLife ruleVariant = iota
	lifeHistory
	lifeSuper
)

// boundaryState is the state of a cell that is never born, and that kills its active neighbors.
const boundaryState = 6

// ruleVariants holds the properties of each ruleVariant.
var ruleVariants = [...]struct {
	name        string
	maxState    int
	validStates string // the accepted states, for error messages
}{
	twoStateLife: {name: "Life", maxState: 1, validStates: "'b' or 'o'"},
	lifeHistory:  {name: "LifeHistory", maxState: 6, validStates: "states 0 to 5"},
	lifeSuper:    {name: "LifeSuper", maxState: 25, validStates: "states 0 to 5 or 7 to 25"},
}

// The lowercase suffixes of a rule that select lifeHistory and lifeSuper.
const (
	historySuffix = "history"
	superSuffix   = "super"
)

// lifeRuleRegexp matches the lowercase spellings of B3/S23, with the optional suffix of a
// ruleVariant. As in Golly, digits may repeat and be in any order, the two halves need a slash or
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
	return regexp.MustCompile(`^(` + strings.Join(spellings, "|") + `)(` + historySuffix + `|` + superSuffix + `)?$`)
})

// parseRule returns the variant of Life that rule names, ignoring case and whitespace.
// It returns an error on line l for any other rule, and for a bounded grid.
func parseRule(l *line, rule string) (ruleVariant, *Error) {
	rule = strings.TrimSpace(rule)
	withoutSpaces := strings.Join(strings.Fields(rule), "")
	name, _, bounded := strings.Cut(strings.ToLower(withoutSpaces), ":")
	switch {
	case !lifeRuleRegexp().MatchString(name):
		const format = "the rule %.60q is not supported; expected Life (B3/S23), LifeHistory or LifeSuper"
		return twoStateLife, newLineError(l.number, format, rule)
	case bounded:
		const format = "the rule %.60q specifies a bounded grid; expected an unbounded one"
		return twoStateLife, newLineError(l.number, format, rule)
	case strings.HasSuffix(name, historySuffix):
		return lifeHistory, nil
	case strings.HasSuffix(name, superSuffix):
		return lifeSuper, nil
	}
	return twoStateLife, nil
}

// parseRuleLine is like parseRule for the text after "#R" or "#r", where a name
// may follow the rule, as in "23/3 Conway". The name is ignored, unless it
// begins with a character that could continue the rule.
func parseRuleLine(l *line, text string) (ruleVariant, *Error) {
	variant, err := parseRule(l, text)
	fields := strings.Fields(text)
	hasName := len(fields) > 1 && !strings.ContainsAny(fields[1][:1], "0123456789/:")
	if err != nil && hasName {
		if firstFieldVariant, firstFieldErr := parseRule(l, fields[0]); firstFieldErr == nil {
			return firstFieldVariant, nil
		}
	}
	return variant, err
}

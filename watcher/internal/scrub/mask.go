package scrub

import (
	"regexp"
	"strings"
	"sync"
)

// masked stands in for a credential.
const masked = "[masked]"

// Each shape's first group is the context, which stays.
var credentialShapes = sync.OnceValue(func() []*regexp.Regexp {
	const name = `[\w.-]*(?:password|passwd|pwd|passphrase|secret|token|credentials?|(?:api|access|account|private|secret)[_-]?key)(?:[_-]?(?:id|key|value))?`
	const value = `(?:"[^"\n]*"|'[^'\n]*'|[^\s"',;&][^\s,;&]*)`
	var shapes []*regexp.Regexp
	for _, shape := range []string{
		`(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`,
		`(?s)()^.*-----END [A-Z ]*PRIVATE KEY-----`, // a tail that begins inside a key
		`(?i)(\b(?:authorization|cookie)["']?[ \t]*[:=][ \t]*)[^\n]+`,
		`(?i)(\bbearer[ \t]+)[\w.~+/=-]{8,}`,
		`(?i)(\b` + name + `\\?["']?[ \t]*(?:=>|[:=])[ \t]*)` + value,
		`(?i)(--` + name + `[ \t]+)[^\s-]\S*`,
		`(?i)([?&](?:sig|signature|x-amz-signature|x-goog-signature|key)=)[^\s&"']+`,
		`(hooks\.slack\.com/)[\w/]+`,
		`()\b(?:` + strings.Join([]string{
			`eyJ[\w-]{5,}\.[\w-]{5,}\.[\w-]*`, // a JWT
			`(?:AKIA|ASIA)[A-Z0-9]{16}`, `AIza[\w-]{35}`, `ya29\.[\w-]{20,}`,
			`(?:gh[opsur]_|github_pat_|glpat-|npm_|hf_|hvs\.|sk-|[rs]k_(?:live|test)_)[\w-]{20,}`,
			`(?:xox[a-z]|xapp)-[\w-]{10,}`, `whsec_[\w+/=]{16,}`,
		}, "|") + `)`,
	} {
		shapes = append(shapes, regexp.MustCompile(shape))
	}
	return shapes
})

var passwordInURL = regexp.MustCompile(`(://[^\s:/@]*:)[^\s/]+@`)

func mask(text string) string {
	text = passwordInURL.ReplaceAllString(text, "${1}"+masked+"@")
	for _, shape := range credentialShapes() {
		text = shape.ReplaceAllString(text, "${1}"+masked)
	}
	return text
}

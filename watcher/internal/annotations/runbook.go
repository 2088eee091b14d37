package annotations

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/jobherald/jobherald/config"
)

// maxRunbookBytes is what a message takes for one link.
const maxRunbookBytes = 3000

var (
	plainHost = regexp.MustCompile(`^[\pL\pN_.:\[\]-]+$`)
	// A link goes into the markup of chats that are not known here, so it keeps only the characters that mean nothing in any.
	notPlain = regexp.MustCompile(`[^\w.~:/?#&=%+,;!$-]+`)
)

// RunbookURL is the value of jobherald/runbook with its special characters percent-encoded, or empty if that is not valid.
func (a *Effective) RunbookURL() string {
	if a.Runbook == "" || config.CheckURL(a.Runbook) != nil {
		return ""
	}
	u, _ := url.Parse(a.Runbook) // CheckURL has done the same
	if u.User != nil || !plainHost.MatchString(u.Host) {
		return ""
	}
	origin := url.URL{Scheme: u.Scheme, Host: u.Host}
	link := origin.String() + notPlain.ReplaceAllStringFunc(strings.TrimPrefix(u.String(), origin.String()), percentEncode)
	if len(link) > maxRunbookBytes {
		return ""
	}
	return link
}

func percentEncode(text string) string {
	var encoded strings.Builder
	for _, b := range []byte(text) {
		fmt.Fprintf(&encoded, "%%%02X", b)
	}
	return encoded.String()
}

var login = regexp.MustCompile(`//.*@`)

// withoutLogin keeps a password out of the warning about a URL.
func withoutLogin(text string) string { return login.ReplaceAllString(text, "//…@") }

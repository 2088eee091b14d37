package webhook

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/jobherald/jobherald/config"
)

const maxURLBytes = 2048

// location is a URL that every server reads the same way.
type location struct {
	origin   string // in lower case, with the port spelled out
	path     string // still encoded
	hasQuery bool
}

var (
	defaultPorts = map[string]string{"http": "80", "https": "443"}
	oddCharacter = regexp.MustCompile(`[^!-~]|[\\#]`)
	// Slash, backslash, dot, percent, "?" and "#"; control characters; and bytes that some servers fold into those.
	oddEscape = regexp.MustCompile(`(?i)%(2f|5c|2e|25|3f|23|[0189a-f].|7f)`)
)

// parseLocation refuses whatever a server or proxy could take for another path than we do. Its error does not quote text.
func parseLocation(text string) (location, error) {
	if len(text) > maxURLBytes {
		return location{}, fmt.Errorf("is longer than %d bytes", maxURLBytes)
	}
	if err := config.CheckURL(text); err != nil {
		return location{}, err
	}
	u, _ := url.Parse(text) // CheckURL has parsed it
	beforeQuery, _, hasQuery := strings.Cut(text, "?")
	switch {
	case u.User != nil:
		return location{}, errors.New("has a user or password")
	case oddCharacter.MatchString(text):
		return location{}, errors.New(`has a space, "\", "#" or a character outside ASCII`)
	case oddEscape.MatchString(beforeQuery):
		return location{}, errors.New("has an encoded separator, dot, percent sign, control character or byte outside ASCII")
	case hasDotSegment(u.Path):
		return location{}, errors.New(`has a "." or ".." or an empty segment in its path`)
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPorts[u.Scheme]), 10, 16)
	if err != nil {
		return location{}, errors.New("has no valid port")
	}
	origin := u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), strconv.FormatUint(port, 10))
	return location{origin, cmp.Or(u.EscapedPath(), "/"), hasQuery}, nil
}

func hasDotSegment(path string) bool {
	segments := strings.Split(strings.TrimSuffix(path, "/"), "/")
	for _, segment := range segments[1:] {
		// Some servers drop ";parameters" or trailing spaces before they resolve a path.
		if name, _, _ := strings.Cut(segment, ";"); strings.Trim(name, ". ") == "" {
			return true
		}
	}
	return false
}

func (l location) String() string { return l.origin + l.path }

func (l location) hasWildcard() bool { return strings.Contains(l.String(), "*") }

// covers compares whole segments: /jobs covers /jobs/1 and not /jobs-admin.
func (l location) covers(other location) bool {
	coversPath := l.path == other.path || strings.HasPrefix(other.path, strings.TrimSuffix(l.path, "/")+"/")
	return l.origin == other.origin && coversPath
}

// showURL leaves out the user, password and query, where a launcher may have put a credential.
func showURL(text string) string {
	const most = 200
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return "URL"
	}
	// With a stray "/", "?" or "#" in a password, part of it would pass for the host or the path.
	if strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return "URL"
	}
	shown := (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
	return shown[:min(len(shown), most)]
}

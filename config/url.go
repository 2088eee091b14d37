package config

import (
	"errors"
	"net/url"
)

// CheckURL fails unless text is an HTTP or HTTPS address. Its error does not quote the text, which may be a secret.
func CheckURL(text string) error {
	u, err := url.Parse(text)
	isHTTP := err == nil && (u.Scheme == "http" || u.Scheme == "https")
	if !isHTTP || u.Hostname() == "" {
		return errors.New("is no HTTP address; write it like https://example.com/path")
	}
	return nil
}

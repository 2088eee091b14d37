package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/auth"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
)

// The cookie holds the token, sealed with a key of the database. So every replica accepts it, nothing has to be written,
// it ends when the token is revoked, and it opens nothing but the page.
const (
	sessionCookie = "jobherald-session"
	// clearCookie holds a token unsealed, in a browser that has signed in to an earlier release.
	clearCookie = "jobherald-token"
	signedInFor = 30 * 24 * time.Hour
	// A browser drops a cookie of over 4,096 bytes, and sealing adds a third.
	maxToken = 3000
)

// authenticate prefers a proxy's header, if that has a valid token. Then there is nothing to sign out of.
func (s *site) authenticate(ctx context.Context, r *http.Request) (caller *auth.Caller, hasSession bool, err error) {
	caller, err = s.Gate.Authenticate(ctx, auth.BearerToken(r.Header.Get("Authorization")))
	if err == nil {
		return caller, false, nil
	}
	for _, cookie := range r.CookiesNamed(sessionCookie) {
		token, sealErr := s.Store.Unseal(ctx, cookie.Value, s.now())
		switch {
		case sealErr == nil:
			caller, err = s.Gate.Authenticate(ctx, token)
			return caller, err == nil, err
		case !errors.Is(sealErr, store.ErrBadSeal):
			return nil, false, sealErr
		}
	}
	return nil, false, err
}

func (s *site) startSession(ctx context.Context, w http.ResponseWriter, r *http.Request, token string) error {
	if _, err := s.Gate.Authenticate(ctx, token); err != nil {
		return err
	}
	sealed, err := s.Store.Seal(ctx, token, s.now().Add(signedInFor))
	if err != nil {
		return err
	}
	http.SetCookie(w, &http.Cookie{
		Name: sessionCookie, Value: sealed, Path: s.cookiePath(), MaxAge: int(signedInFor.Seconds()),
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode, // with Strict, a link in a message would lead to the form each time
		Secure:   strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
	return nil
}

// removeCookie covers every path from which a browser sends it here, since the prefix may have changed after it was set.
func (s *site) removeCookie(w http.ResponseWriter, name string) {
	for at := s.cookiePath(); ; at = path.Dir(at) {
		http.SetCookie(w, &http.Cookie{Name: name, Path: at, MaxAge: -1})
		if at == "/" {
			return
		}
	}
}

// cookiePath has no trailing slash, so that it covers the prefix itself.
func (s *site) cookiePath() string { return cmp.Or(s.Prefix, "/") }

package web

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/auth"
)

// The cookie holds the token itself. So every replica accepts it, and it ends when the token is revoked.
const (
	tokenCookie = "jobherald-token"
	signedInFor = 30 * 24 * time.Hour
	// A browser drops a cookie of over 4,096 bytes, and base64 adds a third.
	maxToken    = 3000
	maxFormSize = 16 << 10
)

func tokenOf(r *http.Request) string {
	cookie, err := r.Cookie(tokenCookie)
	if err != nil {
		return auth.BearerToken(r.Header.Get("Authorization"))
	}
	token, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err != nil {
		return ""
	}
	return string(token)
}

// setToken removes the cookie if lasting is negative.
func (s *site) setToken(w http.ResponseWriter, r *http.Request, token string, lasting time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: tokenCookie, Value: base64.RawURLEncoding.EncodeToString([]byte(token)), Path: s.cookiePath(), MaxAge: int(lasting.Seconds()),
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode, // with Strict, a link in a message would lead to the form each time
		Secure:   strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
}

type signInForm struct{ Action, Next, Problem string }

func (s *site) showForm(w http.ResponseWriter, r *http.Request, status int, next, problem string) {
	form := signInForm{Action: s.link("/sign-in", nil), Next: localPath(next), Problem: problem}
	s.newVisit(r).render(w, screen{template: "sign-in", title: "Sign in", status: status, content: form})
}

func (s *site) askForToken(w http.ResponseWriter, r *http.Request) {
	next := r.URL.Query().Get("next")
	_, err := s.Gate.Authenticate(r.Context(), tokenOf(r))
	if err == nil {
		http.Redirect(w, r, s.prefix+localPath(next), http.StatusSeeOther)
		return
	}
	s.showForm(w, r, http.StatusOK, next, "")
}

func (s *site) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormSize)
	unreadable := r.ParseForm()
	next := r.PostForm.Get("next")
	token := strings.TrimSpace(r.PostForm.Get("token"))
	if unreadable != nil || len(token) > maxToken {
		s.showForm(w, r, http.StatusBadRequest, next, "That is too long for a token.")
		return
	}
	_, err := s.Gate.Authenticate(r.Context(), token)
	switch {
	case errors.Is(err, auth.ErrUnauthenticated):
		s.showForm(w, r, http.StatusUnauthorized, next, "That token is not valid. Check that you have copied all of it.")
	case err != nil:
		s.Log.Warn("a token cannot be checked", "err", err)
		s.showForm(w, r, http.StatusServiceUnavailable, next, "The token cannot be checked now. Try again in a moment.")
	default:
		s.setToken(w, r, token, signedInFor)
		http.Redirect(w, r, s.prefix+localPath(next), http.StatusSeeOther)
	}
}

func (s *site) signOut(w http.ResponseWriter, r *http.Request) {
	s.setToken(w, r, "", -time.Second)
	http.Redirect(w, r, s.link("/sign-in", nil), http.StatusSeeOther)
}

// localPath returns next if it stays on this site and under its prefix, and otherwise the overview.
func localPath(next string) string {
	parsed, err := url.Parse(next)
	// A browser reads a backslash as a slash.
	if err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(parsed.Path, `\`) || strings.Contains(parsed.Path+"/", "/../") {
		return "/"
	}
	return next
}

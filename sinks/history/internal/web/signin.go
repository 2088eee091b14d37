package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/jobherald/jobherald/sinks/history/internal/auth"
)

const maxFormSize = 16 << 10

type signInForm struct{ Action, Next, Problem string }

func (s *site) showForm(w http.ResponseWriter, r *http.Request, status int, next, problem string) {
	form := signInForm{Action: s.link("/sign-in", nil), Next: localPath(next), Problem: problem}
	s.newVisit(r).render(w, screen{template: "sign-in", title: "Sign in", status: status, isStill: true, content: form})
}

func (s *site) askForToken(w http.ResponseWriter, r *http.Request) {
	next := r.URL.Query().Get("next")
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	_, _, err := s.authenticate(ctx, r)
	if err == nil {
		http.Redirect(w, r, s.Prefix+localPath(next), http.StatusSeeOther)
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
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	err := s.startSession(ctx, w, r, token)
	switch {
	case errors.Is(err, auth.ErrUnauthenticated):
		s.showForm(w, r, http.StatusUnauthorized, next, "That token is not valid. Check that you have copied all of it.")
	case err != nil:
		s.Log.Warn("a token cannot be checked", "err", err)
		s.showForm(w, r, http.StatusServiceUnavailable, next, "The token cannot be checked now. Try again in a moment.")
	default:
		http.Redirect(w, r, s.Prefix+localPath(next), http.StatusSeeOther)
	}
}

// signOut keeps the address, for someone who wants to see it with another token.
func (s *site) signOut(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormSize)
	s.removeCookie(w, sessionCookie)
	http.Redirect(w, r, s.link("/sign-in", url.Values{"next": {localPath(r.PostFormValue("next"))}}), http.StatusSeeOther)
}

// localPath returns next if it stays on this site and under its prefix, and otherwise the overview.
func localPath(next string) string {
	parsed, err := url.Parse(next)
	if err != nil {
		return "/"
	}
	// A browser reads a backslash as a slash.
	leavesSite := !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(parsed.Path, `\`)
	leavesPrefix := strings.Contains(parsed.Path+"/", "/../")
	if leavesSite || leavesPrefix {
		return "/"
	}
	return next
}

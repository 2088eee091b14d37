package scrub_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
)

func TestOutput(t *testing.T) {
	filler := strings.Repeat("a1B2", 9) // put together here, so that no scanner takes the file for a leak
	for given, want := range map[string]string{
		"\x1b[1;31mred\x1b[0m\r\n":                   "red",
		"\x1b]8;;http://x\x07link\x1b]8;;\x1b\\ end": "link end",
		"\x1b]0;never closed\nnext line":             "0;never closed\nnext line",
		"10%\r20%\a\x00\u009b2J\u202e":               "10%\n20%",
		"caf\xe9\tok":                                "caf\ufffd\tok",

		"dial postgres://app:s3cr@t@db:5432/x":     "dial postgres://app:[masked]@db:5432/x",
		"DB_PASSWORD=hunter2 USER=app":             "DB_PASSWORD=[masked] USER=app",
		`{"apiKey": "two words", "user": "app"}`:   `{"apiKey": [masked], "user": "app"}`,
		"AWS_SECRET_ACCESS_KEY: abc/def":           "AWS_SECRET_ACCESS_KEY: [masked]",
		"pass\x1b[1mword=split":                    "password=[masked]",
		"> Authorization: Basic dXNlcg==\nnext":    "> Authorization: [masked]\nnext",
		"sent bearer " + filler:                    "sent bearer [masked]",
		"mysql --password hunter2 --host db":       "mysql --password [masked] --host db",
		"GET /blob?sv=1&sig=abc%3D&se=2":           "GET /blob?sv=1&sig=[masked]&se=2",
		"https://hooks.slack.com/services/T0/B0/x": "https://hooks.slack.com/[masked]",
		"got eyJhbGciOi.eyJzdWIiOi.c2ln ok":        "got [masked] ok",
		"AKIA" + strings.ToUpper(filler[:16]):      "[masked]",
		"ghp_" + filler + " xoxb-" + filler:        "[masked] [masked]",

		"a\n-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----\nb": "a\n[masked]\nb",
		"def\n-----END PRIVATE KEY-----\nb":                                         "[masked]\nb",

		`secret "db" not found; 3 tokens read from http://host:8080/a@b`: `secret "db" not found; 3 tokens read from http://host:8080/a@b`,
	} {
		if got := scrub.Output(given); got != want {
			t.Errorf("%q gave %q, want %q", given, got, want)
		}
	}
}

func TestAnyBytesGivePlainTextWithinTheLimit(t *testing.T) {
	pieces := []string{"\x1b", "[", "]", "31m", "\x07", "\x9b", "\u009b", "\xff", "\xe2\x82", "é", "漢", "😀", "\r", "\n", "a", " ", "token="}
	random := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		var given strings.Builder
		for range random.IntN(30) {
			given.WriteString(pieces[random.IntN(len(pieces))])
		}
		text, limit := scrub.Output(given.String()), 3+random.IntN(20)
		for _, got := range []string{clip.Bytes.Head(text, limit), clip.Bytes.Tail(text, limit), scrub.Line(text, limit)} {
			if len(got) > limit || !utf8.ValidString(got) || strings.ContainsFunc(got, func(r rune) bool { return unicode.IsControl(r) && r != '\n' }) {
				t.Fatalf("%q within %d bytes gave %q", given.String(), limit, got)
			}
		}
	}
}

package email

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for the HTML template
	"fmt"
	"html/template"
	"io"
	"mime/quotedprintable"
	netmail "net/mail"
	"slices"
	"strings"

	"github.com/wneessen/go-mail"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/sinks/internal/pace"
)

const (
	maxSubject = 200
	// Gmail hides what is past 102 KB, which it counts after encoding. That triples the size of what is not ASCII.
	maxDigestBytes = 90_000
)

//go:embed mail.html.tmpl
var pagesSource string

var pages = template.Must(template.New("").Parse(pagesSource))

func subjectOf(post pace.Post) string {
	if post.Digest != nil {
		return clip.Characters.Head(post.Digest.Title, maxSubject)
	}
	m := post.Messages[0]
	return clip.Characters.Head(fmt.Sprintf("%s (%s)", m.Title(), m.Cluster), maxSubject)
}

// withNote adds a sentence about how the mail came to its recipients, unless that is empty.
func withNote(post pace.Post, note string) pace.Post {
	switch {
	case note == "":
	case post.Digest != nil:
		post.Digest = new(*post.Digest)
		post.Digest.Summary = strings.TrimSpace(post.Digest.Summary + " ⚠️ " + note)
	default:
		post.Messages = slices.Clone(post.Messages)
		post.Messages[0].Status = strings.TrimSpace(post.Messages[0].Status + " ⚠️ " + note)
	}
	return post
}

func isFollowUp(n alert.Notification) bool { return n.OpenID != "" && n.OpenID != n.ID }

// compose returns the mail as it goes over the wire. Its To names the whole group, whoever this attempt is for.
func (s *sink) compose(post pace.Post, subject string, group []*netmail.Address) ([]byte, error) {
	text, html, err := render(post)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, m := range post.Messages {
		ids = append(ids, m.Alert.ID)
	}
	msg := mail.NewMsg(mail.WithNoDefaultUserAgent())
	msg.FromMailAddress(s.from)
	msg.ToMailAddress(group...)
	msg.Subject(subject)
	msg.SetMessageIDWithValue(s.messageID(ids...))
	if n := post.Messages[0].Alert; post.Digest == nil && n.OpenID != "" {
		// Amazon SES replaces Message-ID. So the first mail and its replies also share a reference that is no mail's ID.
		references := "<thread." + s.messageID(n.OpenID) + ">"
		if first := "<" + s.messageID(n.OpenID) + ">"; isFollowUp(n) {
			msg.SetGenHeader(mail.HeaderInReplyTo, first)
			references += " " + first
		}
		msg.SetGenHeader(mail.HeaderReferences, references)
	}
	msg.SetGenHeader("Auto-Submitted", "auto-generated") // asks for no out-of-office replies
	msg.SetBodyString(mail.TypeTextPlain, text)
	msg.AddAlternativeString(mail.TypeTextHTML, html)
	var content bytes.Buffer
	_, err = msg.WriteTo(&content)
	return content.Bytes(), err
}

// messageID is the same on every retry, so that a mailbox can drop a repeat.
func (s *sink) messageID(notificationIDs ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(notificationIDs)), "\n")))
	return fmt.Sprintf("%x@%s", sum[:16], domainOf(s.from))
}

func render(post pace.Post) (text, html string, err error) {
	var page strings.Builder
	if post.Digest != nil {
		err = pages.ExecuteTemplate(&page, "digest", post.Digest)
		return digestText(*post.Digest), page.String(), err
	}
	m := post.Messages[0]
	err = pages.ExecuteTemplate(&page, "message", m)
	return m.Title() + "\n\n" + m.Text(), page.String(), err
}

func digestFits(d message.Digest) bool {
	_, html, _ := render(pace.Post{Digest: &d}) // compose reports an error
	var encoded bytes.Buffer
	encoder := quotedprintable.NewWriter(&encoded)
	_, _ = io.WriteString(encoder, html) // a buffer takes everything
	return encoded.Len() <= maxDigestBytes
}

func digestText(d message.Digest) string {
	lines := []string{d.Title}
	if d.Summary != "" {
		lines = append(lines, "", d.Summary)
	}
	for _, group := range d.Groups {
		lines = append(lines, "", group.Heading)
		for _, entry := range group.Entries {
			lines = append(lines, "- "+entry.Name)
			for _, link := range entry.Links {
				lines = append(lines, "  "+link.Text+": "+link.URL)
			}
		}
		if group.Hint != "" {
			lines = append(lines, group.Hint)
		}
	}
	for _, link := range d.Links {
		lines = append(lines, "", link.Text+": "+link.URL)
	}
	return strings.Join(lines, "\n")
}

package mailserver

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"
	"time"
)

// Mail is one that has been delivered, with its parts decoded.
type Mail struct {
	At         time.Time
	Recipients []string
	Header     mail.Header
	// Size is in bytes, as it was sent.
	Size                int
	Subject, Text, HTML string
}

func parse(content io.Reader) (m Mail, err error) {
	raw, err := io.ReadAll(content)
	if err != nil {
		return m, err
	}
	if bytes.ContainsFunc(raw, func(r rune) bool { return r > '~' || r == 0 }) || bytes.Count(raw, []byte("\n")) != bytes.Count(raw, []byte("\r\n")) {
		return m, errors.New("it is not 7-bit text with CRLF")
	}
	message, err := mail.ReadMessage(bytes.NewReader(raw))
	if err != nil {
		return m, err
	}
	m.Header, m.Size = message.Header, len(raw)
	m.Subject, err = new(mime.WordDecoder).DecodeHeader(m.Header.Get("Subject"))
	if err != nil {
		return m, err
	}
	mediaType, parameters, _ := mime.ParseMediaType(m.Header.Get("Content-Type"))
	if mediaType != "multipart/alternative" {
		return m, fmt.Errorf("its type is %q", mediaType)
	}
	parts := multipart.NewReader(message.Body, parameters["boundary"])
	m.Text, err = readPart(parts, "text/plain")
	if err != nil {
		return m, err
	}
	m.HTML, err = readPart(parts, "text/html")
	if _, end := parts.NextPart(); !errors.Is(end, io.EOF) {
		return m, errors.New("it has a third part")
	}
	return m, err
}

func readPart(parts *multipart.Reader, mediaType string) (string, error) {
	part, err := parts.NextPart()
	if err != nil {
		return "", err
	}
	if got := part.Header.Get("Content-Type"); got != mediaType+"; charset=UTF-8" {
		return "", fmt.Errorf("a part is %s, want %s", got, mediaType)
	}
	text, err := io.ReadAll(part)
	return strings.ReplaceAll(string(text), "\r\n", "\n"), err
}

// Package fetch makes requests that must be answered with 200. It imports only the standard library.
package fetch

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// To copies the answer's body.
func To(ctx context.Context, url string, to io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	return send(request, to)
}

// Do returns the answer's body.
func Do(request *http.Request) (string, error) {
	var body strings.Builder
	err := send(request, &body)
	return body.String(), err
}

func send(request *http.Request, to io.Writer) error {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s: %.300s", request.URL, response.Status, body)
	}
	_, err = io.Copy(to, response.Body)
	return err
}

// Text returns the answer's body.
func Text(ctx context.Context, url string) (string, error) {
	var body strings.Builder
	err := To(ctx, url, &body)
	return body.String(), err
}

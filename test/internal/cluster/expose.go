package cluster

import (
	"context"
	"io"
	"net"
	"net/url"
)

// Expose lets Pods on a real node reach a server on the loopback interface, until ctx ends.
// It takes the server's URL and returns the one for Pods.
func Expose(ctx context.Context, serverURL string) (string, error) {
	exposed, err := url.Parse(serverURL)
	if err != nil {
		return "", err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", hostIP+":0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	target := exposed.Host
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go forward(ctx, client, target)
		}
	}()
	exposed.Host = listener.Addr().String()
	return exposed.String(), nil
}

func forward(ctx context.Context, client net.Conn, target string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.(*net.TCPConn).CloseWrite() // the answer may still be on its way
	}()
	_, _ = io.Copy(client, server)
}

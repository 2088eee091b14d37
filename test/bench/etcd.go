package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"slices"

	"golang.org/x/sync/semaphore"
)

// etcd makes the one gRPC call that seeding needs. Its client would bring gRPC into go.mod,
// and its JSON gateway would have to parse gigabytes of base64.
type etcd struct {
	url    string
	client http.Client
	// turns bounds the transactions in flight, because an etcd that is behind refuses them.
	turns *semaphore.Weighted
}

func newEtcd(url string) *etcd {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	return &etcd{url, http.Client{Transport: &http.Transport{Protocols: &protocols}}, semaphore.NewWeighted(writers)}
}

// operation is an encoded entry of TxnRequest.success. The numbers below are those of etcd's rpc.proto.
type operation []byte

func put(key string, value []byte) operation {
	return field(2, field(2, field(1, []byte(key)), field(2, value)))
}

// remove deletes one key, or with an end all those from key up to it.
func remove(key, end string) operation {
	return field(2, field(3, field(1, []byte(key)), field(2, []byte(end))))
}

// field encodes a length-delimited protobuf field.
func field(number byte, parts ...[]byte) []byte {
	value := slices.Concat(parts...)
	return append(binary.AppendUvarint([]byte{number<<3 | 2}, uint64(len(value))), value...)
}

// commit applies the operations under one revision.
func (e *etcd) commit(ctx context.Context, operations ...operation) error {
	message := slices.Concat(operations...)
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url+"/etcdserverpb.KV/Txn", bytes.NewReader(frame))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/grpc")
	if err := e.turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer e.turns.Release(1)
	response, err := e.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return err
	}
	if response.Trailer.Get("Grpc-Status") != "0" {
		return fmt.Errorf("etcd refused a transaction: %s", cmp.Or(response.Trailer.Get("Grpc-Message"), response.Header.Get("Grpc-Message"), response.Status))
	}
	return nil
}

// commitEach gives each operation a revision of its own, as the API server would. A watch can resume between any two.
func (e *etcd) commitEach(ctx context.Context, operations ...operation) error {
	for _, o := range operations {
		if err := e.commit(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

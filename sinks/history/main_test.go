package history

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/jobherald/jobherald/test/postgres"
)

// Postgres is exported for the tests in package history_test. Each test makes a database of its own on it.
var Postgres *postgres.Server

func TestMain(m *testing.M) {
	var err error
	Postgres, err = postgres.New(context.Background(), "fsync=off")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer Postgres.Close()
	m.Run()
}

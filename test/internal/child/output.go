package child

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
)

// Output runs the program to its end, and returns its stdout. The error of a failure holds all that it has said.
func Output(ctx context.Context, env []string, program string, args ...string) (string, error) {
	return OutputWithInput(ctx, "", env, program, args...)
}

// OutputWithInput is Output for a program that reads stdin.
func OutputWithInput(ctx context.Context, input string, env []string, program string, args ...string) (string, error) {
	var stdout, stderr Buffer
	command := newCommand(ctx, env, program, args)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := command.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s %s: %w\n%s%s", filepath.Base(program), strings.Join(args, " "), err, stdout.Tail(), stderr.Tail())
	}
	return stdout.String(), nil
}

// Command tsugi sits between coding agents and their models, and keeps a run going.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"tsugi/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // the first signal lets streams finish, and a second ends the process
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

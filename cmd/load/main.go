//go:build linux

// Command load measures what tsugi and other routers cost, beside a bare reverse proxy. See load --help.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"tsugi/internal/bench/load"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if load.Command().ExecuteContext(ctx) != nil {
		os.Exit(1)
	}
}

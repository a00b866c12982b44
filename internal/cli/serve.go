package cli

import (
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"tsugi/internal/app"
)

func serveFlags(cmd *cobra.Command, source *app.Source) {
	configFlag(cmd, &source.Config)
	cmd.Flags().IntVar(&source.Port, "port", 0, "the port to serve on; 0 for any (default: the config's, else 8088)")
	cmd.Flags().StringVar(&source.Upstream, "upstream", "", "the URL of a model server, in place of a config")
	cmd.Flags().StringVar(&source.Model, "model", "", "the model for requests that name none of the server's")
}

func configFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "config", "", "the config file (default: tsugi/tsugi.yaml in your config folder)")
}

func serveCommand() *cobra.Command {
	var source app.Source
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve agents on 127.0.0.1:8088",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := source.Load()
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("port") {
				cfg.Listen = source.WithPort(cfg.Listen) // to Load, 0 is no flag at all
			}
			listener, err := net.Listen("tcp", cfg.Listen)
			if err != nil {
				return fmt.Errorf("cannot listen on %s: %w; if something else has that port, choose another with --port", cfg.Listen, rootCause(err))
			}
			defer listener.Close()
			tsugi := &app.App{Version: version, Log: newLogger(cmd.ErrOrStderr())}
			defer tsugi.Close()
			if err := tsugi.Start(cmd.Context(), source, listener); err != nil {
				return err
			}
			releaseUnusedPages()
			<-cmd.Context().Done()
			tsugi.Log.Info("stopping once the replies under way have ended; a second signal stops at once")
			return nil
		},
	}
	serveFlags(cmd, &source)
	return cmd
}

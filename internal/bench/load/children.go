//go:build linux

package load

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"syscall"

	"github.com/spf13/cobra"
)

// childCommands returns the two servers that the benchmark runs in processes of their own, so that each has its own
// CPU time. They serve on the listener that they inherit.
func childCommands() []*cobra.Command {
	serve := func(handler http.Handler) error {
		listener, err := net.FileListener(os.NewFile(3, "listener"))
		if err != nil {
			return err
		}
		return http.Serve(listener, handler)
	}
	return []*cobra.Command{
		{Use: "backend", Hidden: true, RunE: func(*cobra.Command, []string) error { return serve(backend()) }},
		{Use: "proxy URL", Hidden: true, Args: cobra.ExactArgs(1), RunE: func(_ *cobra.Command, args []string) error {
			upstream, err := url.Parse(args[0])
			if err != nil {
				return err
			}
			return serve(bareProxy(upstream))
		}},
	}
}

// bareProxy is the yardstick: it copies bytes both ways, and keeps its connections as a router does.
func bareProxy(upstream *url.URL) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise a quick reply closes the request's body under the transport, which then drops the connection.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	})
}

// A child is a process that the benchmark started, with any that it starts in turn.
type child struct{ *exec.Cmd }

func start(cmd *exec.Cmd) (child, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return child{cmd}, cmd.Start()
}

func (c child) process() process { return process(c.Process.Pid) }

func (c child) kill() {
	_ = syscall.Kill(-c.Process.Pid, syscall.SIGKILL) // it may have ended by itself
	_ = c.Wait()
}

// startServer starts one of childCommands, and returns its URL.
func startServer(port int, args ...string) (child, string, error) {
	listener, err := listen(port)
	if err != nil {
		return child{}, "", err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return child{}, "", err
	}
	defer socket.Close()
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.ExtraFiles, cmd.Stderr = []*os.File{socket}, os.Stderr
	c, err := start(cmd)
	return c, "http://" + listener.Addr().String(), err
}

// tsugiCommand returns a first run of tsugi, in a new home under dir, and the target that it will be.
func tsugiCommand(binary, upstream, dir string) (*exec.Cmd, *target, error) {
	free, err := listen(0)
	if err != nil {
		return nil, nil, err
	}
	free.Close()
	home, err := os.MkdirTemp(dir, "home")
	if err != nil {
		return nil, nil, err
	}
	address := free.Addr().(*net.TCPAddr)
	cmd := exec.Command(binary, "serve", "--upstream", upstream, "--port", fmt.Sprint(address.Port))
	cmd.Env = []string{"HOME=" + home}
	return cmd, newTarget(tsugi, "http://"+address.String()+"/v1/messages", readAnthropic), nil
}

func listen(port int) (*net.TCPListener, error) {
	return net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
}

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

// start gives a command a process group, so that kill also ends whatever it starts in turn.
func start(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return cmd.Start()
}

func kill(cmd *exec.Cmd) {
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may have ended by itself
	_ = cmd.Wait()
}

// addServer starts one of childCommands as a target, and returns its URL.
func (r *runner) addServer(name string, port int, args ...string) (string, error) {
	listener, err := listen(port)
	if err != nil {
		return "", err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return "", err
	}
	defer socket.Close()
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.ExtraFiles, cmd.Stderr = []*os.File{socket}, os.Stderr
	address := "http://" + listener.Addr().String()
	return address, r.add(cmd, newTarget(name, address+"/v1/chat/completions", readChat))
}

// tsugiCommand returns a first run of tsugi, in a new home, and the target that it will be.
func (r *runner) tsugiCommand() (*exec.Cmd, *target, error) {
	free, err := listen(0)
	if err != nil {
		return nil, nil, err
	}
	free.Close()
	home, err := os.MkdirTemp(r.dir, "home")
	if err != nil {
		return nil, nil, err
	}
	address := free.Addr().(*net.TCPAddr)
	cmd := exec.Command(r.tsugi, "serve", "--upstream", r.upstream, "--port", fmt.Sprint(address.Port))
	cmd.Env = []string{"HOME=" + home}
	return cmd, newTarget(tsugi, "http://"+address.String()+"/v1/messages", readAnthropic), nil
}

func listen(port int) (*net.TCPListener, error) {
	return net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
}

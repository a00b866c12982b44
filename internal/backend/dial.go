package backend

import (
	"context"
	"io"
	"net"
	"time"
)

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return directConn{conn}, nil
}

// A directConn writes a prompt from where it lies. The transport would copy it through a new buffer, 32 KB a write.
type directConn struct{ net.Conn }

func (c directConn) ReadFrom(r io.Reader) (int64, error) {
	if limited, ok := r.(*io.LimitedReader); ok {
		r = limited.R // the limit is the length of the bytes that send gave it
	}
	return io.Copy(c.Conn, r)
}

package rpc

import (
	"io"
	"log/slog"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/test/bufconn"
)

func TestANewConnectionTakesThePlaceOfASilentOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := bufconn.Listen(1024)
		defer inner.Close()
		listener := limitConnections(inner, 2, slog.New(slog.DiscardHandler))
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go func() { _, _ = io.Copy(io.Discard, conn); _ = conn.Close() }()
			}
		}()
		conns := map[string]net.Conn{}
		closed := make(chan string, 10)
		speak := func(name string) {
			_, _ = conns[name].Write([]byte("x"))
			synctest.Wait()
		}
		dial := func(name string, wantClosed ...string) {
			t.Helper()
			time.Sleep(time.Millisecond)
			conn, err := inner.Dial()
			if err != nil {
				t.Fatal(err)
			}
			conns[name] = conn
			t.Cleanup(func() { _ = conn.Close() })
			go func() { _, _ = conn.Read(make([]byte, 1)); closed <- name }()
			synctest.Wait()
			var got []string
			for len(closed) > 0 {
				got = append(got, <-closed)
			}
			if !slices.Equal(got, wantClosed) {
				t.Errorf("when %s came, %v were closed, want %v", name, got, wantClosed)
			}
		}

		dial("reporter")
		speak("reporter")
		dial("mute")
		dial("probe", "mute")
		speak("probe")
		dial("one too many", "one too many")
		time.Sleep(quietAfter)
		speak("reporter")
		dial("later", "probe")
		speak("later")
		_ = conns["later"].Close()
		dial("in a free place", "later")
	})
}

package rpc

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	internalv1 "github.com/tickscale/tickscale/internal/api/v1"
	"github.com/tickscale/tickscale/internal/rpc/auth"
	"github.com/tickscale/tickscale/internal/rpc/rpctest"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

var rightNames = []string{"read", "report", "operate", "internal"}

func tokenFor(right string) string { return "0123456789-may-" + right }

func accessForEachRight(t *testing.T) string {
	var text strings.Builder
	for _, right := range rightNames {
		fmt.Fprintf(&text, "%s token:%s\n", right, tokenFor(right))
	}
	return writeFile(t, text.String())
}

// call sends an empty request to a method of any kind.
func call(ctx context.Context, conn *Conn, method string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method)
	if err != nil {
		return err
	}
	_ = stream.SendMsg(&emptypb.Empty{}) // the status comes with the answer
	return stream.RecvMsg(&emptypb.Empty{})
}

func TestEachMethodNeedsExactlyItsRight(t *testing.T) {
	want := map[string]string{
		"GetSnapshot": "read", "Watch": "read", "Plan": "read", "GetStatus": "read",
		"GetCost": "read", "ListEvents": "read", "ListWork": "read", "GetPast": "read",
		"ListMachines": "read",
		"Report":       "report", "Pause": "operate", "Protect": "operate", "Retire": "operate",
		"SetConfig": "internal", "Commit": "internal", "Transition": "internal", "ReportMachines": "internal",
		"Backup": "internal", "Restore": "internal", "Launch": "internal", "Terminate": "internal", "List": "internal",
		"ListOfferings": "internal",
	}
	var log logBuffer
	server := newServer(t, ServerOptions{
		Security: auth.Security{AccessFile: accessForEachRight(t)},
		Log:      slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}, &state{})
	apiv1.RegisterSchedulerServiceServer(server, apiv1.UnimplementedSchedulerServiceServer{})
	apiv1.RegisterMetricsServiceServer(server, apiv1.UnimplementedMetricsServiceServer{})
	apiv1.RegisterHistoryServiceServer(server, apiv1.UnimplementedHistoryServiceServer{})
	apiv1.RegisterInstanceServiceServer(server, apiv1.UnimplementedInstanceServiceServer{})
	apiv1.RegisterProviderServiceServer(server, apiv1.UnimplementedProviderServiceServer{})
	apiv1.RegisterCatalogServiceServer(server, apiv1.UnimplementedCatalogServiceServer{})
	internalv1.RegisterLedgerServiceServer(server, internalv1.UnimplementedLedgerServiceServer{})
	address := serveTCP(t, server)

	for _, holder := range append([]string{"", "unknown"}, rightNames...) {
		var credentials auth.Credentials
		if holder != "" {
			credentials.Token = tokenFor(holder)
		}
		conn := dial(t, address, credentials)
		for _, method := range ourMethods() {
			err := call(t.Context(), conn, fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name()))
			what, needed := fmt.Sprintf("%s with %q", method.Name(), holder), want[string(method.Name())]
			switch code := status.Code(err); {
			case needed == "":
				t.Fatalf("%s is new: decide which right it needs", method.FullName())
			case !slices.Contains(rightNames, holder):
				wantCode(t, what, err, codes.Unauthenticated, "")
			case holder != needed:
				wantCode(t, what, err, codes.PermissionDenied, needed)
			case code != codes.OK && code != codes.Unimplemented && code != codes.InvalidArgument:
				t.Errorf("%s: %v", what, err)
			}
		}
		_, err := healthv1.NewHealthClient(conn).Check(t.Context(), &healthv1.HealthCheckRequest{})
		wantCode(t, "health", err, codes.OK, "")
	}
	if text := log.String(); !strings.Contains(text, "PermissionDenied") || strings.Contains(text, tokenFor("")) {
		t.Errorf("the log must show refusals and no token:\n%s", text)
	}
}

func ourMethods() (methods []protoreflect.MethodDescriptor) {
	for _, name := range []protoreflect.FullName{"tickscale.v1", "tickscale.internal.v1"} {
		protoregistry.GlobalFiles.RangeFilesByPackage(name, func(file protoreflect.FileDescriptor) bool {
			for i := range file.Services().Len() {
				for j := range file.Services().Get(i).Methods().Len() {
					methods = append(methods, file.Services().Get(i).Methods().Get(j))
				}
			}
			return true
		})
	}
	return methods
}

func TestMethodWithoutARightIsRefused(t *testing.T) {
	server := newServer(t, ServerOptions{}, nil)
	desc := apiv1.StateService_ServiceDesc
	desc.ServiceName = "tickscale.v2.StateService"
	server.RegisterService(&desc, &state{})
	conn := dial(t, serveTCP(t, server), auth.Credentials{})
	for _, method := range []string{"GetSnapshot", "Watch"} {
		wantCode(t, method, call(t.Context(), conn, "/tickscale.v2.StateService/"+method), codes.PermissionDenied, "no right allows")
	}
}

func TestStrangerIsRefusedBeforeItsRequestIsRead(t *testing.T) {
	address := serveTCP(t, newServer(t, ServerOptions{Security: auth.Security{AccessFile: accessForEachRight(t)}}, &state{}))
	stream, err := dial(t, address, auth.Credentials{}).NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, apiv1.StateService_Report_FullMethodName)
	if err != nil {
		t.Fatal(err)
	}
	wantCode(t, "a call that sends nothing", stream.RecvMsg(&emptypb.Empty{}), codes.Unauthenticated, "report")
}

func TestAnonymousReadGivesNothingElse(t *testing.T) {
	address := serveTCP(t, newServer(t, ServerOptions{Security: auth.Security{AccessFile: accessForEachRight(t), AnonymousRead: true}}, &state{}))
	wantCode(t, "read", read(t, dial(t, address, auth.Credentials{})), codes.OK, "")
	wantCode(t, "report", report(t, dial(t, address, auth.Credentials{})), codes.Unauthenticated, "report")
	wantCode(t, "a wrong token", read(t, dial(t, address, auth.Credentials{Token: "wrong"})), codes.Unauthenticated, "not known")
}

func TestTLS(t *testing.T) {
	ours, theirs := rpctest.NewAuthority(t), rpctest.NewAuthority(t)
	cert, key := ours.Issue(t, "server.test")
	as := func(issuer *rpctest.Authority, name string) auth.Credentials {
		cert, key := issuer.Issue(t, name)
		return auth.Credentials{CAFile: ours.File, CertFile: cert, KeyFile: key}
	}
	oneWay := auth.Security{CertFile: cert, KeyFile: key}
	mutual := auth.Security{CertFile: cert, KeyFile: key, ClientCAFile: ours.File}
	named := mutual
	named.AccessFile = writeFile(t, "report cert:bridge\nread cert:viewer\n")
	for _, tc := range []struct {
		name     string
		security auth.Security
		caller   auth.Credentials
		want     codes.Code
	}{
		{"a trusted server", oneWay, auth.Credentials{CAFile: ours.File}, codes.OK},
		{"a server by its name", oneWay, auth.Credentials{CAFile: ours.File, ServerName: "server.test"}, codes.OK},
		{"a server of another name", oneWay, auth.Credentials{CAFile: ours.File, ServerName: "other.test"}, codes.Unavailable},
		{"an untrusted server", oneWay, auth.Credentials{CAFile: theirs.File}, codes.Unavailable},
		{"a caller in plain text", oneWay, auth.Credentials{}, codes.Unavailable},
		{"a trusted caller", mutual, as(ours, "anyone"), codes.OK},
		{"a caller with no certificate", mutual, auth.Credentials{CAFile: ours.File}, codes.Unavailable},
		{"a caller from another authority", named, as(theirs, "bridge"), codes.Unavailable},
		{"a name with the right", named, as(ours, "bridge"), codes.OK},
		{"a name with another right", named, as(ours, "viewer"), codes.PermissionDenied},
		{"a name that is not listed", named, as(ours, "anyone"), codes.Unauthenticated},
	} {
		t.Run(tc.name, func(t *testing.T) {
			server := newServer(t, ServerOptions{Security: tc.security}, &state{})
			wantCode(t, "report", report(t, dial(t, serveTCP(t, server), tc.caller)), tc.want, "")
			local := server.Local()
			defer local.Close()
			wantCode(t, "a service of the same process", report(t, local), codes.OK, "")
		})
	}
}

func TestWeb(t *testing.T) {
	authority := rpctest.NewAuthority(t)
	cert, key := authority.Issue(t, "server.test")
	trusting, _ := auth.ClientTLS(authority.File)
	roots := trusting.RootCAs
	viewer, _ := tls.LoadX509KeyPair(authority.Issue(t, "viewer"))
	tokens := auth.Security{AccessFile: accessForEachRight(t)}
	mutual := auth.Security{CertFile: cert, KeyFile: key, ClientCAFile: authority.File, AccessFile: writeFile(t, "read cert:viewer")}
	with := func(token string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+token) }
	}
	for _, tc := range []struct {
		name     string
		security auth.Security
		path     string
		prepare  func(*http.Request)
		certs    []tls.Certificate
		want     int // 0 for a failed handshake
	}{
		{name: "open on loopback", want: 200},
		{name: "under a foreign name", prepare: func(r *http.Request) { r.Host = "rebound.test" }, want: 403},
		{name: "no token", security: tokens, want: 401},
		{name: "a wrong token", security: tokens, prepare: with("wrong"), want: 401},
		{name: "another right", security: tokens, prepare: with(tokenFor("report")), want: 403},
		{name: "a token", security: tokens, prepare: with(tokenFor("read")), want: 200},
		{name: "a browser", security: tokens, prepare: func(r *http.Request) { r.SetBasicAuth("me", tokenFor("read")) }, want: 200},
		{name: "a probe", security: tokens, path: "/healthz", want: 200},
		{name: "not ready", security: tokens, path: "/readyz", want: 503},
		{name: "a certificate", security: mutual, certs: []tls.Certificate{viewer}, want: 200},
		{name: "no certificate", security: mutual, want: 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			server := newServer(t, ServerOptions{Security: tc.security}, nil)
			listener := listen(t, server)
			background(t, func(ctx context.Context) error {
				return server.ServeWeb(ctx, listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			})
			request, _ := http.NewRequest(http.MethodGet, "http://"+listener.Addr().String()+tc.path, nil)
			if tc.security.CertFile != "" {
				request.URL.Scheme = "https"
			}
			if tc.prepare != nil {
				tc.prepare(request)
			}
			got := 0
			transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: tc.certs}}
			response, err := transport.RoundTrip(request)
			if err == nil {
				defer response.Body.Close()
				got = response.StatusCode
			}
			if got != tc.want {
				t.Errorf("status %d (%v), want %d", got, err, tc.want)
			}
		})
	}
}

func TestOnlyLoopbackIsOpenWithoutCredentials(t *testing.T) {
	cert, key := rpctest.NewAuthority(t).Issue(t, "server.test")
	for name, security := range map[string]auth.Security{"nothing": {}, "TLS alone": {CertFile: cert, KeyFile: key}, "anonymous read": {AnonymousRead: true}} {
		for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
			if _, err := newServer(t, ServerOptions{Security: security}, nil).Listen(address); err == nil || !strings.Contains(err.Error(), "--insecure") {
				t.Errorf("%s on %s: %v", name, address, err)
			}
		}
	}
	for _, security := range []auth.Security{{Insecure: true}, {AccessFile: accessForEachRight(t)}} {
		listener, err := newServer(t, ServerOptions{Security: security}, nil).Listen(":0")
		if err != nil {
			t.Fatalf("%+v: %v", security, err)
		}
		listener.Close()
	}
}

func TestTokensRotateWithoutARestart(t *testing.T) {
	const afterAReload = 10 * time.Second
	synctest.Test(t, func(t *testing.T) {
		access, tokenFile := writeFile(t, "read token:"+tokenFor("old")), writeFile(t, tokenFor("old")+"\r\n")
		listener, _ := serveInMemory(t, newServer(t, ServerOptions{Security: auth.Security{AccessFile: access}}, &state{}))
		options, err := auth.Credentials{TokenFile: tokenFile}.DialOptions()
		if err != nil {
			t.Fatal(err)
		}
		conn := listener.connect(t, options...)
		watch, err := apiv1.NewStateServiceClient(conn).Watch(t.Context(), &apiv1.WatchRequest{})
		if err != nil {
			t.Fatal(err)
		}

		overwrite(t, access, "read tok")
		overwrite(t, tokenFile, "")
		time.Sleep(afterAReload)
		wantCode(t, "with half-written files", read(t, conn), codes.OK, "")

		overwrite(t, access, "read token:"+tokenFor("new"))
		overwrite(t, tokenFile, tokenFor("new"))
		time.Sleep(afterAReload)
		wantCode(t, "with the new token", read(t, conn), codes.OK, "")
		for i := 0; i < 100 && err == nil; i++ {
			_, err = watch.Recv()
		}
		wantCode(t, "a watch begun with the old token", err, codes.Unauthenticated, "not known")
	})
}

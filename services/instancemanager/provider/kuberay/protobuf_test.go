package kuberay

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/client-go/rest"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
)

// fixture reads a file that Kubernetes' own encoders (k8s.io/api v0.37) wrote. pods.json and pods.pb hold the same
// list, whose first Pod has 10 KB of JSON: mostly managed fields and environment, as the operator's have.
func fixture(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestProtobufReadsAsJSONDoes(t *testing.T) {
	want := decode[podPage](t, string(fixture(t, "pods.json")))
	var got podPage
	if err := got.readProtobuf(fixture(t, "pods.pb")); err != nil || len(got.Items) != 4 {
		t.Fatalf("read %d Pods, %v", len(got.Items), err)
	}
	if diff := cmp.Diff(*want, got); diff != "" {
		t.Errorf("(-JSON +protobuf):\n%s", diff)
	}
}

func TestListInProtobuf(t *testing.T) {
	first := exchange{"GET", "pods", 200, string(fixture(t, "pods.pb"))}
	listing, err := scripted(t, first, exchange{"GET", "continue=more", 200, string(fixture(t, "no-pods.pb"))}).List(t.Context(), oneRequested())
	if err != nil || len(listing.Machines) != 4 {
		t.Errorf("List = %v, %v", listing, err)
	}
	_, err = scripted(t, exchange{"GET", "pods", 403, string(fixture(t, "forbidden.pb"))}).List(t.Context(), oneRequested())
	if provider.ClassOf(err) != apiv1.Failure_CONFIGURATION || fmt.Sprint(err) != "the API server says: pods is forbidden" {
		t.Errorf("a refusal gave %v: %v", provider.ClassOf(err), err)
	}
}

func TestCutProtobufIsNeverAShorterList(t *testing.T) {
	whole := fixture(t, "pods.pb")
	for size := range whole {
		var page podPage
		if err := page.readProtobuf(whole[:size]); err == nil && len(page.Items) != 4 {
			t.Fatalf("the first %d bytes read as %d Pods", size, len(page.Items))
		}
	}
}

func FuzzReadProtobuf(f *testing.F) {
	for _, name := range []string{"pods.pb", "no-pods.pb", "forbidden.pb"} {
		f.Add(fixture(f, name))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var page podPage
		if err := page.readProtobuf(body); err == nil && 2*len(page.Items) > len(body) {
			t.Errorf("%d bytes hold %d Pods", len(body), len(page.Items))
		}
	})
}

// pages answers from memory, so that only the client's work is measured. A continue token is a page's index.
type pages [][]byte

func (p pages) RoundTrip(r *http.Request) (*http.Response, error) {
	i, _ := strconv.Atoi(r.URL.Query().Get("continue"))
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(p[i]))}, nil
}

func field(number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

// valueOf returns the first field of a message that has this number, or nil.
func valueOf(number protowire.Number, message []byte) []byte {
	n, _, size := protowire.ConsumeField(message)
	if size < 0 {
		return nil
	} else if n != number {
		return valueOf(number, message[size:])
	}
	value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(n):])
	return value
}

func BenchmarkList2000Pods(b *testing.B) {
	const perPage = 250
	var asJSON struct{ Items []json.RawMessage }
	firstPod := valueOf(2, valueOf(2, fixture(b, "pods.pb")[len(protobufMagic):]))
	if firstPod == nil || json.Unmarshal(fixture(b, "pods.json"), &asJSON) != nil {
		b.Fatal("the fixtures cannot be read")
	}
	var jsonPages, wirePages pages
	for _, next := range []string{"1", "2", "3", "4", "5", "6", "7", ""} {
		items := strings.Join(slices.Repeat([]string{string(asJSON.Items[0])}, perPage), ",")
		jsonPages = append(jsonPages, fmt.Appendf(nil, `{"kind":"PodList","metadata":{"continue":%q},"items":[%s]}`, next, items))
		list := slices.Concat(field(1, field(3, []byte(next))), bytes.Repeat(field(2, firstPod), perPage))
		wirePages = append(wirePages, slices.Concat([]byte(protobufMagic), field(1, field(2, []byte("PodList"))), field(2, list)))
	}
	b.Run("json", func(b *testing.B) { benchmarkList(b, jsonPages) })
	b.Run("protobuf", func(b *testing.B) { benchmarkList(b, wirePages) })
}

func benchmarkList(b *testing.B, served pages) {
	p, err := New(Options{REST: &rest.Config{Host: "127.0.0.1", Transport: served}, Namespace: "ns", Name: "c"})
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for b.Loop() {
		if listing, err := p.List(b.Context(), oneRequested()); err != nil || len(listing.Machines) != 2000 {
			b.Fatalf("listed %d Pods, %v", len(listing.Machines), err)
		}
	}
}

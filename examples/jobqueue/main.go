// Command jobqueue is a small framework: it reports its workers and waiting jobs to tickscale,
// answers drains, and starts and ends workers when tickscale asks. Its workers only pretend to be machines.
//
//	go run ./cmd/tickscale up --config examples/jobqueue/cluster.yaml &
//	go run ./examples/jobqueue
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
)

type queue struct {
	apiv1.UnimplementedProviderServiceServer
	reporter *client.Reporter
	finish   func() // called once all jobs have run and all workers have gone

	mu      sync.Mutex
	waiting int64                          // jobs of one CPU each
	workers map[string]*apiv1.ReportedNode // by launch key, which also serves as the machine's id
	spent   map[string]bool                // keys that have started a worker
}

func main() {
	address := flag.String("address", "127.0.0.1:7420", "where tickscale listens")
	listen := flag.String("listen", "127.0.0.1:7430", "where tickscale finds this provider")
	jobs := flag.Int64("jobs", 20, "how many jobs to run")
	flag.Parse()

	tickscale, err := client.Dial(*address)
	if err != nil {
		log.Fatal(err)
	}
	defer tickscale.Close()
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		log.Fatal(err)
	}
	ctx, finish := context.WithCancel(context.Background())
	q := &queue{waiting: *jobs, finish: finish, workers: map[string]*apiv1.ReportedNode{}, spent: map[string]bool{}}
	q.reporter = tickscale.NewReporter("jobqueue", client.ReporterOptions{OnDrain: q.drain})
	q.change(func() {})

	server := grpc.NewServer()
	apiv1.RegisterProviderServiceServer(server, q)
	go func() { _ = server.Serve(listener) }()
	_ = q.reporter.Run(ctx)
	server.GracefulStop()
	log.Printf("%d jobs ran on %d workers, and all have gone", *jobs, len(q.spent))
}

// change edits the queue, starts the jobs that now have room, and reports workers and jobs as one view.
func (q *queue) change(edit func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	edit()
	nodes := &client.Nodes{}
	for _, w := range q.workers {
		for ; q.waiting > 0 && w.Status == apiv1.ReportedNode_ALIVE && w.Used["CPU"]+1 <= w.Total["CPU"]; q.waiting-- {
			w.Used["CPU"]++
			time.AfterFunc(time.Second, func() { q.change(func() { w.Used["CPU"]-- }) })
		}
		nodes.List = append(nodes.List, w)
	}
	demand := &apiv1.DemandSection{}
	if q.waiting > 0 {
		demand.Demand = []*apiv1.Request{{Resources: map[string]float64{"CPU": 1}, Count: &q.waiting}}
	}
	if err := q.reporter.Update(client.View{Nodes: nodes, Demand: demand}); err != nil {
		log.Print(err)
	}
}

// drain has the last word on whether a worker is idle: it may have taken a job since tickscale looked.
func (q *queue) drain(_ context.Context, node *apiv1.Node) (answer client.Answer, _ error) {
	q.change(func() {
		w := q.workers[node.GetFrameworkId()]
		if w != nil && w.Used["CPU"] > 0 {
			answer.Reason = "it runs a job"
		} else if answer.Accepted = true; w != nil {
			w.Status = apiv1.ReportedNode_DEAD
		}
	})
	return answer, nil
}

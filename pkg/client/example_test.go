package client_test

import (
	"context"
	"fmt"
	"log"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/pkg/client"
)

// A framework reports its nodes and what waits, and tickscale does the rest.
func Example() {
	address, stop := startServer() // in real use, "127.0.0.1:7420"
	defer stop()
	c, err := client.Dial(address)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	reporter := c.NewReporter("my-queue", client.ReporterOptions{})
	go func() { _ = reporter.Run(ctx) }()
	err = reporter.Update(client.View{
		Nodes: &client.Nodes{List: []*apiv1.ReportedNode{
			{Id: "worker-1", Total: map[string]float64{"GPU": 4}, Used: map[string]float64{"GPU": 4}},
		}},
		Demand: &apiv1.DemandSection{Demand: []*apiv1.Request{
			{Id: "training", Resources: map[string]float64{"GPU": 1}, Count: new(int64(6))},
		}},
	})
	if err != nil {
		log.Fatal(err)
	}

	// Waiting is optional: this finds the first snapshot that shows the report.
	follower := c.NewFollower()
	go func() { _ = follower.Run(ctx) }()
	tick, err := reporter.Flush(ctx)
	if err != nil {
		log.Fatal(err)
	}
	snapshot, err := follower.AtLeast(ctx, tick)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(snapshot.GetDemand()[0].GetId(), "waits for", snapshot.GetDemand()[0].GetCount())
	// Output: training waits for 6
}

func ExampleClient_Watch() {
	address, stop := startServer()
	defer stop()
	c, err := client.Dial(address)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	err = c.Watch(ctx, func(snapshot *apiv1.Snapshot) {
		fmt.Println("nodes:", len(snapshot.GetNodes()))
		cancel() // one is enough here
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: nodes: 0
}

// A node is ended only after its framework has agreed, and has reported it dead.
func ExampleDrainFunc() {
	address, stop := startServer()
	defer stop()
	c, err := client.Dial(address)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	busy := map[string]bool{"worker-1": false}
	var reporter *client.Reporter
	reporter = c.NewReporter("my-queue", client.ReporterOptions{
		OnDrain: func(_ context.Context, node *apiv1.Node) (client.Answer, error) {
			id := node.GetFrameworkId()
			if busy[id] {
				return client.Answer{Reason: "it has just taken a job"}, nil
			}
			fmt.Println("stopping", id)
			dead := []*apiv1.ReportedNode{{Id: id, Status: apiv1.ReportedNode_DEAD}}
			return client.Answer{Accepted: true}, reporter.Update(client.View{Nodes: &client.Nodes{List: dead, Partial: true}})
		},
	})
	go func() { _ = reporter.Run(ctx) }()
	idle := []*apiv1.ReportedNode{{Id: "worker-1"}}
	if err := reporter.Update(client.View{Nodes: &client.Nodes{List: idle}, Demand: &apiv1.DemandSection{}}); err != nil {
		log.Fatal(err)
	}

	_ = c.Watch(ctx, func(snapshot *apiv1.Snapshot) {
		if nodes := snapshot.GetNodes(); len(nodes) == 1 && nodes[0].GetState() == apiv1.Node_STOPPED {
			cancel()
		}
	})
	// Output: stopping worker-1
}

package main

import (
	"context"
	"log"

	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
)

// Launch starts a worker for each new key. With a real cloud, one of tickscale's own providers does this file's job.
func (q *queue) Launch(_ context.Context, req *apiv1.LaunchRequest) (*apiv1.LaunchResponse, error) {
	resp := &apiv1.LaunchResponse{}
	q.change(func() {
		for _, key := range req.GetKeys() {
			if !q.spent[key] {
				log.Printf("starting worker %s (%s)", key, req.GetNodeType())
				q.spent[key], q.workers[key] = true, &apiv1.ReportedNode{
					Id: key, NodeType: req.GetNodeType(), Status: apiv1.ReportedNode_ALIVE,
					Total: req.GetType().GetResources(), Used: map[string]float64{},
				}
			}
			machine := &apiv1.Machine{Id: key, Key: key, NodeType: req.GetNodeType()}
			resp.Results = append(resp.Results, &apiv1.LaunchResult{Key: key, Outcome: &apiv1.LaunchResult_Machine{Machine: machine}})
		}
	})
	return resp, nil
}

func (q *queue) Terminate(_ context.Context, req *apiv1.TerminateRequest) (*apiv1.TerminateResponse, error) {
	q.change(func() {
		for _, id := range req.GetMachineIds() {
			log.Printf("ending worker %s", id)
			delete(q.workers, id)
		}
	})
	return &apiv1.TerminateResponse{}, nil
}

func (q *queue) List(context.Context, *apiv1.ListRequest) (*apiv1.ListResponse, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	resp := &apiv1.ListResponse{}
	for id, w := range q.workers {
		resp.Machines = append(resp.Machines, &apiv1.Machine{Id: id, Key: id, NodeType: w.GetNodeType()})
	}
	if q.waiting == 0 && len(q.workers) == 0 {
		q.finish() // with this list tickscale learns that the last worker has gone
	}
	return resp, nil
}

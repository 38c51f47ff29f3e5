package gcs

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/tickscale/tickscale/internal/api/ray"
)

// Actors lists the actors in one state.
func (c *Client) Actors(ctx context.Context, state ray.ActorTableData_State) (*ray.GetAllActorInfoReply, error) {
	reply := &ray.GetAllActorInfoReply{}
	request := &ray.GetAllActorInfoRequest{Filters: &ray.GetAllActorInfoRequest_Filters{State: &state}}
	return reply, c.call(ctx, ray.ActorInfoGcsService_GetAllActorInfo_FullMethodName, request, reply)
}

// Actor returns an actor, or nil if the GCS does not know it.
func (c *Client) Actor(ctx context.Context, id []byte) (*ray.ActorTableData, error) {
	reply := &ray.GetActorInfoReply{}
	err := c.call(ctx, ray.ActorInfoGcsService_GetActorInfo_FullMethodName, &ray.GetActorInfoRequest{ActorId: id}, reply)
	return reply.GetActorTableData(), err
}

// EndActor has an actor finish its running calls and exit. It restarts if its options allow.
func (c *Client) EndActor(ctx context.Context, id []byte) error {
	return c.call(ctx, ray.ActorInfoGcsService_KillActorViaGcs_FullMethodName, &ray.KillActorViaGcsRequest{ActorId: id}, &ray.KillActorViaGcsReply{})
}

// Jobs lists all jobs.
func (c *Client) Jobs(ctx context.Context) ([]*ray.JobTableData, error) {
	reply := &ray.GetAllJobInfoReply{}
	request := &ray.GetAllJobInfoRequest{SkipSubmissionJobInfoField: true, SkipIsRunningTasksField: true}
	err := c.call(ctx, ray.JobInfoGcsService_GetAllJobInfo_FullMethodName, request, reply)
	return reply.GetJobInfoList(), err
}

// Group returns a placement group, or nil if the GCS does not know it.
func (c *Client) Group(ctx context.Context, id []byte) (*ray.PlacementGroupTableData, error) {
	reply := &ray.GetPlacementGroupReply{}
	err := c.call(ctx, ray.PlacementGroupInfoGcsService_GetPlacementGroup_FullMethodName, &ray.GetPlacementGroupRequest{PlacementGroupId: id}, reply)
	return reply.GetPlacementGroupTableData(), err
}

// Tasks lists some of the tasks in a state, such as RUNNING.
func (c *Client) Tasks(ctx context.Context, state string, most int64) ([]*ray.TaskEvents, error) {
	reply := &ray.GetTaskEventsReply{}
	request := &ray.GetTaskEventsRequest{Limit: most, Filters: &ray.TaskFilters{StateFilters: []*ray.TaskStateFilter{{State: state}}}}
	err := c.call(ctx, ray.TaskInfoGcsService_GetTaskEvents_FullMethodName, request, reply)
	return reply.GetEventsByTask(), err
}

// Deadlines returns the deadline of each drain that has one, by its node's id in hex.
func (c *Client) Deadlines(ctx context.Context) (map[string]time.Time, error) {
	reply, deadlines := &ray.GetDrainingNodesReply{}, map[string]time.Time{}
	err := c.call(ctx, ray.NodeResourceInfoGcsService_GetDrainingNodes_FullMethodName, &ray.GetDrainingNodesRequest{}, reply)
	for _, node := range reply.GetDrainingNodes() {
		if at := node.GetDrainingDeadlineTimestampMs(); at > 0 {
			deadlines[hex.EncodeToString(node.GetNodeId())] = time.UnixMilli(at)
		}
	}
	return deadlines, err
}

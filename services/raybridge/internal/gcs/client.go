// Package gcs calls Ray's GCS and raylets.
//
// Every call has a deadline, and a failure inside Ray's reply envelope is an error like any other. A Client is
// bound to one cluster: once the head is replaced all its calls fail, so nothing meant for the old cluster
// reaches the new one.
package gcs

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/api/ray"
)

const (
	callTimeout = 10 * time.Second
	keyNotFound = 17
)

// Client calls the GCS of one cluster. It is safe for concurrent use.
type Client struct {
	conn      grpc.ClientConnInterface
	clusterID string
}

// Open returns a client for the cluster that answers on the connection now.
func Open(ctx context.Context, conn grpc.ClientConnInterface) (*Client, error) {
	c := &Client{conn: conn}
	reply := &ray.GetClusterIdReply{}
	if err := c.call(ctx, ray.NodeInfoGcsService_GetClusterId_FullMethodName, &ray.GetClusterIdRequest{}, reply); err != nil {
		return nil, err
	}
	c.clusterID = hex.EncodeToString(reply.GetClusterId())
	return c, nil
}

// ClusterID names the client's cluster.
func (c *Client) ClusterID() string { return c.clusterID }

func (c *Client) call(ctx context.Context, method string, request, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if c.clusterID != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "ray_cluster_id", c.clusterID)
	}
	if err := c.conn.Invoke(ctx, method, request, reply); err != nil {
		return err
	}
	if envelope, ok := reply.(interface{ GetStatus() *ray.GcsStatus }); ok && envelope.GetStatus().GetCode() != 0 {
		return fmt.Errorf("%s: status %d: %.500q", method, envelope.GetStatus().GetCode(), envelope.GetStatus().GetMessage())
	}
	return nil
}

// Replaced says whether a call failed because another cluster answers now.
func Replaced(err error) bool {
	s := status.Convert(err)
	return s.Code() == codes.Unauthenticated && strings.HasPrefix(s.Message(), "WrongClusterID")
}

// Explain turns a failed call into its cause and what to check.
func Explain(err error) string {
	if errors.Is(err, errNoToken) {
		return err.Error()
	}
	s := status.Convert(err)
	switch s.Code() {
	case codes.Unauthenticated:
		return "it wants another token, or none. Give tickscale the head's RAY_AUTH_MODE, and with RAY_AUTH_MODE=token " +
			"its RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH"
	case codes.Unimplemented:
		return "the server there is not a GCS. Give the --port of `ray start --head`, 6379 by default"
	case codes.DeadlineExceeded:
		return fmt.Sprintf("it has not answered within %v", callTimeout)
	case codes.Unavailable:
		if strings.Contains(s.Message(), "connection refused") {
			return "nothing listens there. Check that the head is up"
		}
		return s.Message() + ". Check that the head is up at that address, and that tickscale has the head's RAY_USE_TLS and RAY_TLS_* variables"
	}
	return s.Message()
}

// Status returns the nodes, the demand and the stored report.
func (c *Client) Status(ctx context.Context) (*ray.GetClusterStatusReply, error) {
	reply := &ray.GetClusterStatusReply{}
	return reply, c.call(ctx, ray.AutoscalerStateService_GetClusterStatus_FullMethodName, &ray.GetClusterStatusRequest{}, reply)
}

// Report stores what `ray status` prints.
func (c *Client) Report(ctx context.Context, state *ray.AutoscalingState) error {
	return c.call(ctx, ray.AutoscalerStateService_ReportAutoscalingState_FullMethodName,
		&ray.ReportAutoscalingStateRequest{AutoscalingState: state}, &ray.ReportAutoscalingStateReply{})
}

// ReportConfig stores the node types for Ray's libraries.
func (c *Client) ReportConfig(ctx context.Context, config *ray.ClusterConfig) error {
	return c.call(ctx, ray.AutoscalerStateService_ReportClusterConfig_FullMethodName,
		&ray.ReportClusterConfigRequest{ClusterConfig: config}, &ray.ReportClusterConfigReply{})
}

// Drain asks a raylet to stop.
func (c *Client) Drain(ctx context.Context, request *ray.DrainNodeRequest) (*ray.DrainNodeReply, error) {
	reply := &ray.DrainNodeReply{}
	return reply, c.call(ctx, ray.AutoscalerStateService_DrainNode_FullMethodName, request, reply)
}

// Key names an entry of Ray's key-value store.
type Key struct{ Namespace, Name string }

// Get returns a key's value, which is empty if the key is missing.
func (c *Client) Get(ctx context.Context, key Key) (string, error) {
	reply := &ray.InternalKVGetReply{}
	err := c.call(ctx, ray.InternalKVGcsService_InternalKVGet_FullMethodName,
		&ray.InternalKVGetRequest{Namespace: []byte(key.Namespace), Key: []byte(key.Name)}, reply)
	if reply.GetStatus().GetCode() == keyNotFound {
		return "", nil
	}
	return string(reply.GetValue()), err
}

// Put sets a key.
func (c *Client) Put(ctx context.Context, key Key, value string) error {
	_, err := c.put(ctx, key, value, true)
	return err
}

// Claim sets a key unless it is there, and says whether it did.
func (c *Client) Claim(ctx context.Context, key Key, value string) (bool, error) {
	return c.put(ctx, key, value, false)
}

func (c *Client) put(ctx context.Context, key Key, value string, overwrite bool) (added bool, err error) {
	reply := &ray.InternalKVPutReply{}
	err = c.call(ctx, ray.InternalKVGcsService_InternalKVPut_FullMethodName,
		&ray.InternalKVPutRequest{Namespace: []byte(key.Namespace), Key: []byte(key.Name), Value: []byte(value), Overwrite: overwrite}, reply)
	return reply.GetAdded(), err
}

// Delete removes a key.
func (c *Client) Delete(ctx context.Context, key Key) error {
	return c.call(ctx, ray.InternalKVGcsService_InternalKVDel_FullMethodName,
		&ray.InternalKVDelRequest{Namespace: []byte(key.Namespace), Key: []byte(key.Name)}, &ray.InternalKVDelReply{})
}

// Raylets returns the HOST:PORT of each raylet, by its node's id in hex.
func (c *Client) Raylets(ctx context.Context) (map[string]string, error) {
	reply := &ray.GetAllNodeInfoReply{}
	request := &ray.GetAllNodeInfoRequest{}
	if err := c.call(ctx, ray.NodeInfoGcsService_GetAllNodeInfo_FullMethodName, request, reply); err != nil {
		return nil, err
	}
	addresses := make(map[string]string, len(reply.GetNodeInfoList()))
	for _, node := range reply.GetNodeInfoList() {
		addresses[hex.EncodeToString(node.GetNodeId())] = net.JoinHostPort(node.GetNodeManagerAddress(), strconv.Itoa(int(node.GetNodeManagerPort())))
	}
	return addresses, nil
}

// Queues lists the requests that each raylet holds.
func (c *Client) Queues(ctx context.Context) (*ray.GetAllResourceUsageReply, error) {
	reply := &ray.GetAllResourceUsageReply{}
	return reply, c.call(ctx, ray.NodeResourceInfoGcsService_GetAllResourceUsage_FullMethodName, &ray.GetAllResourceUsageRequest{}, reply)
}

// NextJobID reserves an id for AddJob.
func (c *Client) NextJobID(ctx context.Context) ([]byte, error) {
	reply := &ray.GetNextJobIDReply{}
	if err := c.call(ctx, ray.JobInfoGcsService_GetNextJobID_FullMethodName, &ray.GetNextJobIDRequest{}, reply); err != nil {
		return nil, err
	}
	return binary.LittleEndian.AppendUint32(nil, uint32(reply.GetJobId())), nil
}

// AddJob registers a job that can own detached groups. It is safe to repeat.
func (c *Client) AddJob(ctx context.Context, id []byte, namespace, entrypoint string) error {
	// The job is dead from the start: to list a live one, the GCS calls its driver, and this one has none.
	job := &ray.JobTableData{JobId: id, IsDead: true, Entrypoint: entrypoint, Config: &ray.JobConfig{RayNamespace: namespace}}
	return c.call(ctx, ray.JobInfoGcsService_AddJob_FullMethodName, &ray.AddJobRequest{Data: job}, &ray.AddJobReply{})
}

// CreateGroup creates a placement group. Its job must have been added: an unknown one aborts the GCS.
func (c *Client) CreateGroup(ctx context.Context, group *ray.PlacementGroupSpec) error {
	return c.call(ctx, ray.PlacementGroupInfoGcsService_CreatePlacementGroup_FullMethodName,
		&ray.CreatePlacementGroupRequest{PlacementGroupSpec: group}, &ray.CreatePlacementGroupReply{})
}

// RemoveGroup removes a placement group, if it exists.
func (c *Client) RemoveGroup(ctx context.Context, id []byte) error {
	return c.call(ctx, ray.PlacementGroupInfoGcsService_RemovePlacementGroup_FullMethodName,
		&ray.RemovePlacementGroupRequest{PlacementGroupId: id}, &ray.RemovePlacementGroupReply{})
}

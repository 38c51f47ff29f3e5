package gcs

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tickscale/tickscale/internal/api/ray"
)

const actorChannel, jobChannel, logChannel = 3, 4, 8

// Subscription follows the changes to actors and jobs. It is not safe for concurrent use.
type Subscription struct {
	client        *Client
	id, publisher []byte
	last          int64
}

// NewSubscription returns a subscription that has not begun.
func (c *Client) NewSubscription() *Subscription {
	id := make([]byte, 28)
	_, _ = rand.Read(id) // it never fails
	return &Subscription{client: c, id: id}
}

// Begin has the GCS keep every change from now on. It is safe to repeat.
func (s *Subscription) Begin(ctx context.Context) error {
	request := &ray.GcsSubscriberCommandBatchRequest{SubscriberId: s.id, Commands: []*ray.Command{
		{ChannelType: jobChannel, SubscribeMessage: &ray.SubMessage{}}, {ChannelType: actorChannel, SubscribeMessage: &ray.SubMessage{}},
	}}
	return s.client.call(ctx, ray.InternalPubSubGcsService_GcsSubscriberCommandBatch_FullMethodName, request, &ray.GcsSubscriberCommandBatchReply{})
}

// Next waits for changes, and returns none if there has been none for a while. After an error some may be lost.
func (s *Subscription) Next(ctx context.Context) ([]*ray.PubMessage, error) {
	reply := &ray.GcsSubscriberPollReply{}
	request := &ray.GcsSubscriberPollRequest{SubscriberId: s.id, MaxProcessedSequenceId: s.last, PublisherId: s.publisher}
	switch err := s.client.call(ctx, ray.InternalPubSubGcsService_GcsSubscriberPoll_FullMethodName, request, reply); {
	case status.Code(err) == codes.DeadlineExceeded:
		return nil, nil // the GCS keeps each message until a later poll acknowledges it
	case err != nil:
		return nil, err
	case len(reply.GetPubMessages()) == 0:
		return nil, nil
	case s.publisher != nil && !bytes.Equal(s.publisher, reply.GetPublisherId()):
		s.publisher, s.last = nil, 0
		return nil, errors.New("the GCS has restarted")
	}
	messages := reply.GetPubMessages()
	s.publisher, s.last = reply.GetPublisherId(), messages[len(messages)-1].GetSequenceId()
	return messages, nil
}

// TellDrivers has every driver print lines as the autoscaler's. ip is the head's.
func (c *Client) TellDrivers(ctx context.Context, ip string, lines []string) error {
	message := &ray.PubMessage{ChannelType: logChannel, LogBatchMessage: &ray.LogBatch{Ip: ip, Pid: "autoscaler", Lines: lines}}
	return c.call(ctx, ray.InternalPubSubGcsService_GcsPublish_FullMethodName,
		&ray.GcsPublishRequest{PubMessages: []*ray.PubMessage{message}}, &ray.GcsPublishReply{})
}

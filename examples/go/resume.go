package main

import (
	"context"
	"io"
	"log"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	lifev1 "example.com/lifestream/gen/life/v1"
)

const (
	firstDelay  = 250 * time.Millisecond
	maxFailures = 7 // in a row; the delay doubles with each
)

// simulate calls show once for each frame, in order, and resumes a stream that breaks.
// The view must not ask for parts.
func simulate(ctx context.Context, client lifev1.LifeServiceClient, request *lifev1.SimulateRequest, show func(*lifev1.Frame)) error {
	request = proto.Clone(request).(*lifev1.SimulateRequest)
	var last *lifev1.Frame
	for failures := 0; ; failures++ {
		err := stream(ctx, client, request, func(frame *lifev1.Frame) {
			// A resumed stream begins with the frame that we already have.
			if last == nil || frame.GetGeneration() != last.GetGeneration() {
				last, failures = frame, 0
				show(frame)
			}
		})
		if !canResume(err) || failures == maxFailures {
			return err
		}
		if last != nil {
			request.StartGeneration = last.Generation
		}
		delay := firstDelay << failures
		log.Printf("%v; trying again in %v", err, delay)
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func stream(ctx context.Context, client lifev1.LifeServiceClient, request *lifev1.SimulateRequest, show func(*lifev1.Frame)) error {
	replies, err := client.Simulate(ctx, request)
	if err != nil {
		return err
	}
	for {
		reply, err := replies.Recv()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		// A heartbeat has no frames, and a batch has many.
		for _, frame := range reply.Frames {
			show(frame)
		}
	}
}

func canResume(err error) bool {
	for _, detail := range status.Convert(err).Details() {
		// The same request would only panic again.
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.Reason == "PANIC" {
			return false
		}
	}
	// A proxy reports a dead server as Internal or Unknown.
	code := status.Code(err)
	return code == codes.Unavailable || code == codes.Internal || code == codes.Unknown
}

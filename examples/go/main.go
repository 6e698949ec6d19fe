// Streams a pattern's generations and prints their populations, even across a server restart.
package main

//go:generate buf generate

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/metadata"

	lifev1 "example.com/lifestream/gen/life/v1"
)

func main() {
	address := flag.String("server", "127.0.0.1:50051", "HOST:PORT")
	until := flag.Uint64("until", 1103, "the last generation")
	flag.Parse()
	if err := run(*address, flag.Arg(0), *until); err != nil {
		log.Fatal(err)
	}
}

func run(address, file string, until uint64) error {
	board := &lifev1.Board{Cells: &lifev1.Board_Pattern{Pattern: "r-pentomino"}}
	if file != "" {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		board.Cells = &lifev1.Board_File{File: content}
	}
	ctx, err := withToken(context.Background(), address)
	if err != nil {
		return err
	}
	connection, err := dial(address)
	if err != nil {
		return err
	}
	defer connection.Close()

	request := &lifev1.SimulateRequest{
		Board:         board,
		View:          &lifev1.View{Encoding: lifev1.Encoding_ENCODING_NONE},
		EndGeneration: &until,
	}
	return simulate(ctx, lifev1.NewLifeServiceClient(connection), request, func(frame *lifev1.Frame) {
		fmt.Printf("generation %d: %d alive\n", frame.GetGeneration(), frame.GetPopulation())
	})
}

func dial(address string) (*grpc.ClientConn, error) {
	// By default gRPC waits up to two minutes before it dials a lost server again.
	redial := grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: 10 * time.Second}
	redial.Backoff.MaxDelay = time.Second
	// Unlike NewClient, these work in old releases of grpc-go too.
	return grpc.Dial(address, grpc.WithInsecure(), grpc.WithConnectParams(redial))
}

func withToken(ctx context.Context, address string) (context.Context, error) {
	token := os.Getenv("LIFESTREAM_TOKEN")
	if token == "" {
		return ctx, nil
	}
	host, _, _ := net.SplitHostPort(address)
	isLoopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	if !isLoopback && os.Getenv("LIFESTREAM_ALLOW_PLAINTEXT") != "1" {
		return nil, errors.New("this has no TLS; to send the token anyway, set LIFESTREAM_ALLOW_PLAINTEXT=1")
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token), nil
}

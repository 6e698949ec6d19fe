package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	lifev1 "example.com/lifestream/gen/life/v1"
)

// serve starts the program that LIFESTREAM_BINARY names, and returns its address and its kill -9.
func serve(t *testing.T, listen string) (address string, kill func()) {
	server := exec.Command(os.Getenv("LIFESTREAM_BINARY"), "serve", "--until-stdin-closes",
		"--listen", listen, "--store", t.TempDir(), "--max-cache-bytes", "0")
	server.StdinPipe()
	output, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		t.Fatal("LIFESTREAM_BINARY: ", err)
	}
	kill = func() {
		server.Process.Kill()
		server.Wait()
	}
	t.Cleanup(kill)
	if _, err := fmt.Fscanln(output, &address); err != nil {
		t.Fatal("the server did not start: ", err)
	}
	return address, kill
}

func connect(t *testing.T, address string) lifev1.LifeServiceClient {
	connection, err := dial(address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { connection.Close() })
	return lifev1.NewLifeServiceClient(connection)
}

func TestARestartChangesNoFrame(t *testing.T) {
	address, kill := serve(t, "127.0.0.1:0")
	client := connect(t, address)
	// 100 MB in all, so that the rest cannot be in a buffer when the server dies.
	request := &lifev1.SimulateRequest{
		Board:         &lifev1.Board{Cells: &lifev1.Board_Soup{Soup: &lifev1.Soup{Width: 2000, Height: 2000}}},
		Stride:        3,
		EndGeneration: proto.Uint64(600),
	}
	follow := func(restartAt int) (frames [][2]uint64) {
		err := simulate(context.Background(), client, request, func(frame *lifev1.Frame) {
			frames = append(frames, [2]uint64{frame.GetGeneration(), frame.GetPopulation()})
			if len(frames) == restartAt {
				kill()
				serve(t, address)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		return frames
	}
	unbroken, broken := follow(-1), follow(5)
	if len(unbroken) != 201 || !reflect.DeepEqual(unbroken, broken) {
		t.Fatalf("unbroken: %v\nbroken: %v", unbroken, broken)
	}
}

func TestABadRequestIsNotRepeated(t *testing.T) {
	address, _ := serve(t, "127.0.0.1:0")
	err := simulate(context.Background(), connect(t, address), &lifev1.SimulateRequest{}, nil)
	if status.Code(err) != codes.InvalidArgument || canResume(err) {
		t.Fatal(err)
	}
}

func TestATokenStaysOnThisMachine(t *testing.T) {
	t.Setenv("LIFESTREAM_TOKEN", "secret")
	t.Setenv("LIFESTREAM_ALLOW_PLAINTEXT", "")
	for address, isAllowed := range map[string]bool{"[::1]:1": true, "life.invalid:1": false} {
		if _, err := withToken(context.Background(), address); (err == nil) != isAllowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}

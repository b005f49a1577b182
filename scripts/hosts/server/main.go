// Command server is the MCP server that the real hosts are tested with. It is on the Go SDK,
// so it speaks every revision of the protocol that a host may choose.
package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	noisy := flag.Bool("noisy", false, "print to stdout at the start and during calls")
	exitOnDiscover := flag.Bool("exit-on-discover", false, "exit if the first request is server/discover, as servers on rmcp 0.16 do")
	refuseDiscover := flag.Bool("refuse-discover", false, "answer a first server/discover with an error, as older SDKs do")
	openings := flag.String("openings", os.DevNull, "append the method of the first request to this `file`")
	gate := flag.String("gate", os.DevNull, "keep the tool relax at work until this `file` exists")
	starts := flag.String("starts", os.DevNull, "append the process id to this `file` at the start")
	startTime := flag.Duration("start-time", 0, "read nothing for this long, as a server with heavy imports does")
	flag.Parse()

	if err := appendLine(*starts, strconv.Itoa(os.Getpid())); err != nil {
		log.Fatal(err)
	}
	time.Sleep(*startTime)

	noise := io.Discard
	if *noisy {
		noise = os.Stdout
	}
	fmt.Fprintln(noise, " *** SOLVER 4.2 ***")

	stdin := bufio.NewReader(os.Stdin)
	firstLine, err := stdin.ReadBytes('\n')
	if err != nil {
		log.Fatalf("reading the first request: %v", err)
	}
	var first struct {
		ID     json.RawMessage
		Method string
	}
	if err := json.Unmarshal(firstLine, &first); err != nil {
		log.Fatalf("reading the first request: %v", err)
	}
	if err := appendLine(*openings, first.Method); err != nil {
		log.Fatal(err)
	}
	if *exitOnDiscover && first.Method == "server/discover" {
		log.Fatal("expected initialize, but received server/discover")
	}
	if *refuseDiscover && first.Method == "server/discover" {
		fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"Method not found"}}`+"\n", first.ID)
		firstLine = nil
	}

	server := mcp.NewServer(&mcp.Implementation{Name: "solver", Version: "1"}, nil)
	addTools(server, noise, *gate)
	requests := io.NopCloser(io.MultiReader(bytes.NewReader(firstLine), stdin))
	if err := server.Run(context.Background(), &mcp.IOTransport{Reader: requests, Writer: os.Stdout}); err != nil {
		log.Fatal(err)
	}
}

func appendLine(path, line string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = fmt.Fprintln(file, line)
	return err
}

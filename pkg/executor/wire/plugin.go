// Package wire is what the host and a plugin share. Plugin authors use package executor.
package wire

//go:generate go tool -modfile=../../../tools/protobuf/go.mod buf generate

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

// What the host gives a plugin's process.
const (
	// LifelineFD reaches its end when the host is gone.
	LifelineFD = 3
	TokenVar   = "TAU_PLUGIN_TOKEN"
)

// Name is what the one plugin of a process is dispensed as.
const Name = "executor"

// MaxMessageBytes replaces gRPC's 4 MiB, which an order with its predecessors' results can pass.
const MaxMessageBytes = 1 << 30

// WindowBytes is fixed, because gRPC's own sizing costs a ping for each message.
const WindowBytes = 1 << 20

// Handshake is go-plugin's check that both sides speak this protocol.
var Handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "TAU_PLUGIN", MagicCookieValue: "executor"}

// Plugin joins the service to go-plugin. Service is nil in the host.
type Plugin struct {
	plugin.NetRPCUnsupportedPlugin
	Service ExecutorServer
}

// Connection is what the host is dispensed.
type Connection struct {
	*grpc.ClientConn
	Exited <-chan struct{}
}

// GRPCServer implements plugin.GRPCPlugin.
func (p *Plugin) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	RegisterExecutorServer(s, p.Service)
	return nil
}

// GRPCClient implements plugin.GRPCPlugin.
func (*Plugin) GRPCClient(ctx context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return Connection{conn, ctx.Done()}, nil
}

// Unmarshal reads a message's JSON. Numbers keep their digits.
func Unmarshal(message []byte, target any) error {
	decoder := json.NewDecoder(bytes.NewReader(message))
	decoder.UseNumber()
	return decoder.Decode(target)
}

package main

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const responseTimeout = 15 * time.Second

var (
	errClosed    = errors.New("closed")
	errTimeout   = errors.New("timeout")
	errMalformed = errors.New("malformed response")

	formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID("differential"))
)

// A connection carries one request at a time, and is opened again after a failure.
type connection struct {
	address       string
	socket        net.Conn
	correlationID int32
}

// exchange sends a request and returns its response, which is nil for a Produce with acks=0.
func (c *connection) exchange(request kmsg.Request) (kmsg.Response, error) {
	response, err := c.roundTrip(request)
	if err == nil {
		return response, nil
	}
	c.close()
	switch {
	case errors.Is(err, errMalformed):
		return nil, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, errTimeout
	default:
		return nil, errClosed
	}
}

func (c *connection) close() {
	if c.socket != nil {
		c.socket.Close()
		c.socket = nil
	}
}

func (c *connection) roundTrip(request kmsg.Request) (_ kmsg.Response, err error) {
	if c.socket == nil {
		if c.socket, err = net.DialTimeout("tcp", c.address, responseTimeout); err != nil {
			return nil, err
		}
	}
	if err := c.socket.SetDeadline(time.Now().Add(responseTimeout)); err != nil {
		return nil, err
	}
	c.correlationID++
	if _, err := c.socket.Write(formatter.AppendRequest(nil, request, c.correlationID)); err != nil {
		return nil, err
	}
	if produce, ok := request.(*kmsg.ProduceRequest); ok && produce.Acks == 0 {
		return nil, nil
	}
	var size uint32
	if err := binary.Read(c.socket, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(c.socket, frame); err != nil {
		return nil, err
	}
	return decodeResponse(request, c.correlationID, frame)
}

func decodeResponse(request kmsg.Request, correlationID int32, frame []byte) (kmsg.Response, error) {
	reader := kbin.Reader{Src: frame}
	if reader.Int32() != correlationID {
		return nil, errMalformed
	}
	response := request.ResponseKind()
	if request.Key() == kmsg.ApiVersions.Int16() {
		// Its header is never flexible, and a refusal comes in version 0.
		if body := reader; body.Int16() == kerr.UnsupportedVersion.Code {
			response.SetVersion(0)
		}
	} else if response.IsFlexible() {
		kmsg.SkipTags(&reader)
	}
	if response.ReadFrom(reader.Src) != nil {
		return nil, errMalformed
	}
	return response, nil
}

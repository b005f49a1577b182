package proxy

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestOutboxKeepsOrderAndNeedsLentBytesOnlyUntilFlush(t *testing.T) {
	var got, want bytes.Buffer
	var order sync.Mutex // as the line's lock
	o := newOutbox(&got, func() { t.Error("the outbox broke") })
	o.tryWrite = func(data []byte) int {
		n, _ := got.Write(data[:len(data)/2])
		return n
	}
	var writers sync.WaitGroup
	for seed := range uint64(4) {
		writers.Go(func() {
			r := rand.New(rand.NewPCG(seed, 5))
			for n := range 100 {
				data := bytes.Repeat(fmt.Appendf(nil, "%d:%d ", seed, n), 1<<r.IntN(16))
				lends := r.IntN(2) == 0
				order.Lock()
				want.Write(data)
				if lends {
					o.add(data, lentToClientFrom)
					order.Unlock()
					o.flush()
				} else {
					o.add(data, math.MaxInt)
					order.Unlock()
					o.flushAsync()
				}
				clear(data)
			}
		})
	}
	writers.Wait()
	o.flush()
	if !bytes.Equal(got.Bytes(), want.Bytes()) {
		t.Errorf("the %d bytes written differ from the %d added", got.Len(), want.Len())
	}
}

func TestOutboxEndsAfterWhatWasQueuedForAStalledPeer(t *testing.T) {
	peer, out := io.Pipe()
	o := newOutbox(out, func() { t.Error("the outbox broke") })
	o.add([]byte("first "), math.MaxInt)
	o.flushAsync()
	o.add([]byte("second"), math.MaxInt)
	o.end(func() { _ = out.Close() })
	o.add([]byte("too late"), math.MaxInt)
	o.flushAsync()
	if o.progress() != 0 {
		t.Errorf("%d bytes count as written before the peer has read", o.progress())
	}
	if got, _ := io.ReadAll(peer); string(got) != "first second" {
		t.Errorf("the peer read %q", got)
	}
}

func TestBrokenOutboxSaysSoOnceAndHoldsNobodyUp(t *testing.T) {
	peer, out := io.Pipe()
	_ = peer.Close()
	breaks := 0
	o := newOutbox(out, func() { breaks++ })
	for range 2 {
		o.add([]byte(strings.Repeat("x", 3*writeSize)), lentToClientFrom)
		o.flushAsync()
		o.waitBelow(1, time.Hour)
	}
	if breaks != 1 {
		t.Errorf("onBroken was called %d times", breaks)
	}
}

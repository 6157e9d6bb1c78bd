// Serves skewwatch's claim reply. Copy all but main into your program.
//
// To try it: PORT=8080 go run claim.go, and type the seconds to lead for, or 0 to follow.
package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"sync"
	"time"
)

// end is the deadline while the tenure is open.
type tenure struct{ start, end time.Time }

// Claim is this process's belief that it leads. It is an http.Handler.
type Claim struct {
	id      string
	origin  time.Time
	mutex   sync.Mutex
	tenures []tenure
}

func NewClaim() *Claim {
	b := make([]byte, 16)
	rand.Read(b)
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80 // a version 4 UUID
	return &Claim{id: fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]), origin: time.Now()}
}

// Lead begins a tenure or carries it on. until is time.Now(), read before the lock was asked for, plus the lease's
// length. Do not round it or take it from a server: that drops Go's monotonic reading.
func (c *Claim) Lead(until time.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	now := time.Now()
	if until.Before(now) {
		until = now
	}
	if c.leads(now) {
		c.tenures[len(c.tenures)-1].end = until
	} else if until.After(now) {
		c.tenures = append(c.tenures[max(0, len(c.tenures)-31):], tenure{now, until})
	}
}

// Follow ends the tenure. Call it before the lock is given up.
func (c *Claim) Follow() { c.Lead(c.origin) }

func (c *Claim) leads(now time.Time) bool {
	return len(c.tenures) > 0 && c.tenures[len(c.tenures)-1].end.After(now)
}

func (c *Claim) reply() map[string]any {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	now := time.Now()
	tenures := []map[string]float64{}
	for _, t := range c.tenures {
		ages := map[string]float64{"start_age_seconds": now.Sub(t.start).Seconds()}
		if !t.end.After(now) {
			ages["end_age_seconds"] = now.Sub(t.end).Seconds()
		}
		tenures = append(tenures, ages)
	}
	return map[string]any{
		"leader":         c.leads(now),
		"id":             c.id,
		"uptime_seconds": now.Sub(c.origin).Seconds(),
		"time_seconds":   float64(now.UnixMicro()) / 1e6,
		"tenures":        tenures,
	}
}

func (c *Claim) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	json.NewEncoder(w).Encode(c.reply())
}

func main() {
	claim := NewClaim()
	go func() { log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), claim)) }()
	for {
		var seconds float64
		if _, err := fmt.Scan(&seconds); err != nil {
			return
		}
		if seconds > 0 {
			claim.Lead(time.Now().Add(time.Duration(seconds * float64(time.Second))))
		} else {
			claim.Follow()
		}
	}
}

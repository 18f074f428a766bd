// A second or two of ordinary Go: goroutines that encode, decode and sort, and the collector.
package main

import (
	"encoding/json"
	"fmt"
	"sort"
)

type order struct {
	Customer string
	Items    map[string]int
}

func firstCustomer(seed int) string {
	orders := make([]order, 5000)
	for i := range orders {
		name := fmt.Sprint("customer-", (i+seed)*7919%10007)
		orders[i] = order{name, map[string]int{"nuts": i, "bolts": seed}}
	}
	text, err := json.Marshal(orders)
	var decoded []order
	if err != nil || json.Unmarshal(text, &decoded) != nil {
		panic("no round trip")
	}
	sort.Slice(decoded, func(a, b int) bool { return decoded[a].Customer < decoded[b].Customer })
	return decoded[0].Customer
}

func main() {
	const batches = 100
	results := make(chan string)
	for seed := 0; seed < batches; seed++ {
		go func(seed int) { results <- firstCustomer(seed) }(seed)
	}
	for i := 0; i < batches; i++ {
		fmt.Println(<-results)
	}
}

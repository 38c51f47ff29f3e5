// Package policy is the one home of the rules that several parts of tickscale must agree on: an instance's states,
// prices and limits, when a node may be ended, how fast launches are sent, and the names that cross the API.
//
// The planner, the ledger, the instance-manager, status, explain and the replay all call it, and keep no copies.
// Every function is pure, and the package imports nothing of tickscale's but the API.
package policy

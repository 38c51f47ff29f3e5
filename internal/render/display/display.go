// Package display lays out what the commands print for a person: a config, a status, an explanation and a plan.
//
// It decides nothing. The data comes from config and the packages under inspect, and the formats from render.
package display

package store

import (
	"context"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	defaultConnectTimeout = 10 * time.Second
	defaultStallTimeout   = time.Minute
)

// NewTransport returns an HTTP transport set by a service's connect-timeout, request-timeout and
// proxy-uri properties. The request time-out bounds the time without progress, not the whole
// request, so one value serves a footer and a gigabyte.
func NewTransport(properties map[string]string, service string) (*http.Transport, error) {
	connect, err := seconds(properties, service+".connect-timeout", defaultConnectTimeout)
	if err != nil {
		return nil, err
	}
	stall, err := seconds(properties, service+".request-timeout", defaultStallTimeout)
	if err != nil {
		return nil, err
	}
	proxy := http.ProxyFromEnvironment
	if address, err := Endpoint(properties, service+".proxy-uri"); err != nil {
		return nil, err
	} else if address != nil {
		proxy = http.ProxyURL(address)
	}
	dialer := &net.Dialer{Timeout: connect}
	return &http.Transport{
		Proxy: proxy,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return stallConn{conn, stall}, nil
		},
		TLSHandshakeTimeout: connect,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     stall / 2,
	}, nil
}

// stallConn fails once no byte has moved, in either direction, for the time-out.
type stallConn struct {
	net.Conn
	timeout time.Duration
}

func (c stallConn) Read(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c stallConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func seconds(properties map[string]string, key string, fallback time.Duration) (time.Duration, error) {
	text := properties[key]
	if text == "" {
		return fallback, nil
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || value <= 0 || value > 1e6 {
		return 0, fmt.Errorf("property %s is %q: give a positive number of seconds", key, text)
	}
	return time.Duration(value * float64(time.Second)), nil
}

// Endpoint returns the HTTP address in a property, or nil if the property is not set.
func Endpoint(properties map[string]string, key string) (*url.URL, error) {
	text := properties[key]
	if text == "" {
		return nil, nil
	}
	address, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, fmt.Errorf("%s is not an address: write it as https://host or http://host:port", key)
	}
	return address, nil
}

// Flag returns the value of a true-or-false property.
func Flag(properties map[string]string, key string, fallback bool) (bool, error) {
	text := properties[key]
	if text == "" {
		return fallback, nil
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("property %s is %q: give true or false", key, text)
	}
	return value, nil
}

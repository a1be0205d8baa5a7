// Does what it is asked on port 8080, and answers with the outcome.
package main

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"time"
)

func talk(words []string) (string, error) {
	if words[0] == "fetch" {
		reply, err := http.Get(words[1])
		if err != nil {
			return "", err
		}
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		return string(body), err
	}
	address := net.JoinHostPort(words[1], words[2])
	if len(words) > 3 { // a datagram from a socket that is not connected
		to, _ := net.ResolveUDPAddr("udp", address)
		link, _ := net.ListenUDP("udp", nil)
		defer link.Close()
		if _, err := link.WriteTo([]byte("hello"), to); err != nil {
			return "", err
		}
		return read(link)
	}
	link, err := net.Dial(words[0], address)
	if err != nil {
		return "", err
	}
	defer link.Close()
	link.Write([]byte("hello"))
	return read(link)
}

func read(link net.Conn) (string, error) {
	link.SetDeadline(time.Now().Add(10 * time.Second))
	buffer := make([]byte, 999)
	size, err := link.Read(buffer)
	return string(buffer[:size]), err
}

func watchPods() {
	var config struct {
		Clusters []struct{ Cluster struct{ Server string } }
		Users    []struct{ User struct{ Token string } }
	}
	text, _ := os.ReadFile(os.Getenv("KUBECONFIG"))
	json.Unmarshal(text, &config)
	request, _ := http.NewRequest("GET", config.Clusters[0].Cluster.Server+"/api/v1/pods?watch=true", nil)
	request.Header.Set("Authorization", "Bearer "+config.Users[0].User.Token)
	if _, err := (&http.Transport{TLSClientConfig: &tls.Config{}}).RoundTrip(request); err != nil {
		panic(err)
	}
}

func main() {
	watchPods()
	panic(http.ListenAndServe(":8080", http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		var words []string
		json.NewDecoder(request.Body).Decode(&words)
		outcome, err := talk(words)
		if err != nil {
			outcome = "error: " + err.Error()
		}
		json.NewEncoder(reply).Encode(outcome)
	})))
}

"""What a kubelet gives a container, for a program that runs on the host in its place: variables and volumes."""

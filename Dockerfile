FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /toolcrib ./cmd/toolcrib

# Add the programs that your command tools and stdio servers need.
FROM debian:stable-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home toolcrib
COPY --from=build /toolcrib /usr/local/bin/toolcrib
USER 10001
WORKDIR /etc/toolcrib
EXPOSE 8080
ENTRYPOINT ["toolcrib"]
CMD ["serve", "--http", ":8080", "--log-format", "json"]

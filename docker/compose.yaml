# An S3 server and `refresher serve`. From this folder:
#   docker compose up --build
#   docker compose exec refresher refresher query "from demo.hours"
# The status page is at http://127.0.0.1:9464.
name: refresher

x-credentials: &credentials
  AWS_ACCESS_KEY_ID: example-access-key
  AWS_SECRET_ACCESS_KEY: example-secret-key

services:
  s3:
    image: chrislusf/seaweedfs:4.18
    command: [server, -dir=/data, -s3, -master.telemetry=false]
    environment: *credentials
    ports: ["127.0.0.1:8333:8333"]
    volumes: [lake:/data]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://s3:8333/status"]
      interval: 2s
      retries: 60

  bucket:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [sh, -c]
    command:
      - echo s3.bucket.list | weed shell -master=s3:9333 | grep -qw lake ||
        echo s3.bucket.create -name lake | weed shell -master=s3:9333
    depends_on:
      s3: {condition: service_healthy}

  refresher:
    build: {context: .., dockerfile: docker/Dockerfile}
    command: [serve, "--listen=:9464"]
    environment:
      <<: *credentials
      AWS_REGION: us-east-1
      S3_ENDPOINT: http://s3:8333
    ports: ["127.0.0.1:9464:9464"]
    # The folder is mounted, not the file, so that serve sees an editor's saves.
    volumes: [./config:/etc/refresher:ro, /tmp]
    read_only: true
    mem_limit: 2g
    depends_on:
      bucket: {condition: service_completed_successfully}

volumes:
  lake:

package testenv

import (
	"context"
	"encoding/base64"
	"os"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

// Azurite returns a container on Microsoft's emulator of Azure Blob Storage.
func Azurite(t testing.TB) Bucket {
	t.Helper()
	azurite, port := program(t, "azurite-blob", "Azurite"), freePorts(t, 1)[0]
	name, key := uniqueName(), base64.StdEncoding.EncodeToString([]byte(SecretKey))
	command := supervised("KILL", azurite, "--blobHost", "127.0.0.1", "--blobPort", port,
		"--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent")
	command.Dir, command.Env = t.TempDir(), append(os.Environ(), "AZURITE_ACCOUNTS=account:"+key)
	connection := "AccountName=account;AccountKey=" + key + ";BlobEndpoint=http://127.0.0.1:" + port + "/account"
	client, err := container.NewClientFromConnectionString(connection, name, nil)
	must(t, err)
	start(t, command).await(t, func(ctx context.Context) error {
		_, err := client.Create(ctx, nil)
		return err
	})
	return Bucket{"abfss://" + name + "@account.dfs.core.windows.net", map[string]string{"adls.connection-string": connection}}
}

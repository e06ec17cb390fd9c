// The review app and the offline report differ only in where they keep answers.
import { OfflineBackend } from "ovda/backends/offline.js";
import { ServerBackend } from "ovda/backends/server.js";
import { page } from "ovda/store.js";

export const backend = page.apiUrl ? new ServerBackend(page.apiUrl) : new OfflineBackend(page.offline);

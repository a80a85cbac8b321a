// The client has one source: the files that the service serves.
import { copyFileSync } from "node:fs";

for (const name of ["client.js", "client.d.ts"]) copyFileSync(`../../app/web/${name}`, name);

import { defineConfig } from "vite";

export default defineConfig({
  // Relative, so that the page also works under a proxy's path.
  base: "./",
  build: {
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    license: { fileName: "licenses.txt" },
    rolldownOptions: { output: { postBanner: "/* Generated from web/src. See licenses.txt. */" } },
  },
  // While developing, calls go to a server on its default address.
  server: {
    proxy: { "/life.v1.": { target: "http://127.0.0.1:50051", changeOrigin: false, ws: true } },
  },
});

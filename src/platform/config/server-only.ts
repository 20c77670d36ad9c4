// Stands in for the package `server-only` while a config loads. Next.js supplies that itself, and outside it, it throws.
export {};

// This is apart from settings.ts so that Pi can start without loading zod.
export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;

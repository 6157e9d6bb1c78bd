import type { z } from 'zod';

export interface TtlKind<Shape extends z.ZodRawShape = z.ZodRawShape> {
  fields: Shape;
  schemes: readonly string[];
}

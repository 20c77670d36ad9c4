import type Stripe from 'stripe';
import { lazy } from '../lazy.js';

/** Stripe's SDK. It takes longer to load than all that `has()` needs, so it is loaded on first use. */
export const stripeSdk: () => typeof Stripe = lazy(() => require('stripe'));
